"""What the server's processes share: how each is started and ends, and the links between them."""
