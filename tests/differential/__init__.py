"""The official SDKs beside streamdoctor, on streams that are broken in structured ways."""
