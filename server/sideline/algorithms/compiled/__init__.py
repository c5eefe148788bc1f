"""A gradient step without torch's overhead: recorded once, as torch runs it, and then replayed as bare calls.

For a small network, most of a step goes into dispatching operations, building autograd's graph and
allocating. A replay does none of that, and each loss is still written once, in plain torch.
"""
