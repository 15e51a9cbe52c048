base_url: http://127.0.0.1:8080/v1
# That of one of the server's slots. Reeve shortens the conversation to fit it.
context_window: 32768
price: {input: 0, output: 0}
