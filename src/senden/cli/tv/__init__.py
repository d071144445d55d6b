"""`senden tv`."""

from cyclopts import App

from senden.cli.tv import history, orders, stock

app = App(name="tv")
for _order, _command in enumerate([*history.COMMANDS, *orders.COMMANDS, *stock.COMMANDS]):
    app.command(_command, sort_key=_order)
