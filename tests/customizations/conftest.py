import json

import pytest

from tandem.app.project import Project
from tandem.config.paths import UserPaths


@pytest.fixture
def project(world):
    return Project(world.root, UserPaths.of_user())


@pytest.fixture
def mine(world):
    """Saves a file in the home folder."""
    return lambda name, content: world.save(world.home / name, content)


@pytest.fixture
def claude(world):
    """Saves one of Claude Code's settings files."""

    def save(name=".claude/settings.json", hooks=None, **permissions):
        return world.save(name, json.dumps({"permissions": permissions, "hooks": hooks}))

    return save


@pytest.fixture
def trust(project):
    return lambda: project.grant_trust(project.config().project_files)


@pytest.fixture
def told(world, agent):
    """Runs a prompt, and returns the text of its first request."""

    async def run(prompt="Do it.", **options):
        first = len(world.model.requests)
        await agent.run(prompt=prompt, **options)
        return world.model.requests[first].text

    return run


@pytest.fixture
def notices(agent):
    return lambda: "\n".join(event.text for event in agent.of_type("notice"))
