"""Answers that are made up to fit each request, so that no recording is needed.

A marker is a word, an id or a count that is made from the seed, and so can have come from nowhere
else. A plan names the shapes of one run. The replier follows a plan as the requests come.
"""
