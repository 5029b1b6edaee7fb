# moved
from tandem.app.run.tools import MOST_ATTACHED as MOST_ATTACHED
from tandem.app.run.tools import delegate_tool as delegate_tool
from tandem.app.run.tools import expand_command as expand_command
from tandem.app.run.tools import skill_tool as skill_tool
