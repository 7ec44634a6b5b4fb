"""What a subject made of an answer, beside the answer itself.

A witness is a place where that shows: the subject's output, a JSON object on its last line, or its
next request. A mismatch is a value that a witness has wrong. Programs are free in what they show,
so a profile is made first, from a few ordinary answers: what was shown then is always expected.
"""
