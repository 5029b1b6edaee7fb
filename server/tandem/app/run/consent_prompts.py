# moved
from tandem.app.run.asking import NOT_NOW as NOT_NOW
from tandem.app.run.asking import TRUST as TRUST
from tandem.app.run.asking import may_save as may_save
from tandem.app.run.asking import trusts as trusts
