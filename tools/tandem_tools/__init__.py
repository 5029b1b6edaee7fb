"""The tools that a model can call, one module each, behind `contract`.

Tools work on the view: the files on disk, under the editor's unsaved text and the staged edits.
Every call passes the same rules and hooks. A step may make 128 calls. Up to 8 run at once, and the
outcome is as if they had run in order. A file may have 32 MB.

Other agents' names and forms for arguments are taken, and a value of the wrong type is converted if
the schema leaves no doubt. Rules and hooks see Tandem's own. An argument that a tool does not take
is named in its result.

A result is cut to 30 KB of its head and tail, or less in a small window. It then names a file with
up to 20 MB of it, which the chat may read. A chat keeps the latest 100 MB of those.

A model is warned at the third identical call that fails or gives the same result, or at the sixth
failed edit in a row. Further ones are blocked, and three blocks park the run as `stuck`. An answer
that claims an edit, in a run that made none, is sent back once, if the claim is in English.
"""
