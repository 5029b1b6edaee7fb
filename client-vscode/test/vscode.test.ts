/** The packaged extension in real VS Code, with the real server. */

import "./scenarios/runs.ts";
import "./scenarios/review.ts";
import "./scenarios/ways-back.ts";
import "./scenarios/diffs.ts";
import "./scenarios/findings.ts";
import "./scenarios/conflicts.ts";
import "./scenarios/chat.ts";
import "./scenarios/several-chats.ts";
import "./scenarios/replies.ts";
import "./scenarios/input.ts";
import "./scenarios/plans-and-commands.ts";
import "./scenarios/preview.ts";
import "./scenarios/rewinding.ts";
import "./scenarios/other-processes.ts";
import "./scenarios/folders.ts";
import "./scenarios/setup.ts";
