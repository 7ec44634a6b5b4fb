"""Starting a service, and asking it questions as its user would.

client   The way in: HTTP, a WebSocket or a page in a browser.
session  One user's conversation through a client, with its cookies, socket or tab.
visit    One question of a session, with the calls that it causes and the reply.
"""
