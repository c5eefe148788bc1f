"""The web view: a process of its own, which reads run folders and calls their servers."""
