"""The ways in which real servers say an answer, or fail to.

A shape is one of them. Its evidence says who sends it, and where that can be seen. Its needs say
what an answer must hold for the shape to show. `catalogue.py` lists them all.
"""
