import pytest


@pytest.fixture
def serve(new_site, monkeypatch):
    """Start a stand-in that gives one reply to whatever a service is asked."""

    def serve(name, reply, key=""):
        server = new_site(allowed=False)
        server.fallback = reply
        monkeypatch.setenv(f"DEEPRESEARCH_{name.upper()}_URL", server.url(""))
        if key:
            monkeypatch.setenv(f"{name.upper()}_API_KEY", key)
        return server

    return serve
