"""Row numbers with a meaning of their own. Apart from trace.py, so that they need no pandas."""

CLIENT = -1
"""The `task` of samples and marks that were taken on the client."""
NO_FRAME = -1
"""The `frame` of what no line of the user's made."""
OTHER_CLIENT = "other-client"
"""The kind of stall in which a task of the cluster's other users holds a slot."""
