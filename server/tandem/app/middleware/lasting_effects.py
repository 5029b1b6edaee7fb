# moved
from tandem.app.middleware.commands import LastingEffect as LastingEffect
from tandem.app.middleware.commands import LastingEffects as LastingEffects
