import pytest

from tests.support.snapshots import SmallKernel


@pytest.fixture(scope="session")
def kernel(tmp_path_factory):
    """It paints its stacks, and keeps statistics."""
    return SmallKernel(tmp_path_factory.mktemp("kernel"), "PAINTED", "STATISTICS")


@pytest.fixture(scope="session")
def plain_kernel(tmp_path_factory):
    return SmallKernel(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="session")
def memory(kernel):
    return kernel.memory()


@pytest.fixture
def build(kernel, tmp_path):
    return kernel.as_build(tmp_path)
