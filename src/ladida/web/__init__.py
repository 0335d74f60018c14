"""`ladida serve`: the page and its JSON routes. Only this package needs the `serve` extra."""
