"""All that is known of each provider's protocol, in one module or folder."""
