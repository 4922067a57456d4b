from functools import partial

import pytest

pytest.register_assert_rewrite("embed.relay", "embed.toolchain")

from embed import relay, toolchain  # noqa: E402


@pytest.fixture(scope="session")
def relay_command(tmp_path_factory):
    return toolchain.build(tmp_path_factory.mktemp("relay"), "relay.c")


@pytest.fixture(scope="module")
def planned(relay_command):
    """Makes a plan from fields of pypool_params."""
    library = relay.Library(relay_command)
    yield partial(relay.Plan, library)
    library.close()
