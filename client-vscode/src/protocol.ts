/** Generated from the server's types by `npm run generate`. Do not edit. */

export interface Protocol {
  commands: {
    run: {
      takes: RunArgs;
      gives: {
        [k: string]: unknown;
      };
    };
    ask: {
      takes: RunArgs;
      gives: {
        [k: string]: unknown;
      };
    };
    send: {
      takes: SendArgs;
      gives: Sent;
    };
    new: {
      takes: ProjectArgs;
      gives: {
        [k: string]: unknown;
      };
    };
    show: {
      takes: ShowArgs;
      gives: {
        [k: string]: unknown;
      };
    };
    edit: {
      takes: EditArgs;
      gives: {
        [k: string]: unknown;
      };
    };
    status: {
      takes: ChatArgs;
      gives: {
        [k: string]: unknown;
      };
    };
    steer: {
      takes: TextArgs;
      gives: unknown;
    };
    unqueue: {
      takes: TextArgs;
      gives: unknown;
    };
    answer: {
      takes: AnswerArgs;
      gives: unknown;
    };
    approve: {
      takes: ApprovalArgs;
      gives: {
        [k: string]: unknown;
      };
    };
    deny: {
      takes: DenialArgs;
      gives: unknown;
    };
    revoke: {
      takes: RevokeArgs;
      gives: unknown;
    };
    pause: {
      takes: ChatArgs;
      gives: unknown;
    };
    resume: {
      takes: ResumeArgs;
      gives: unknown;
    };
    cancel: {
      takes: ChatArgs;
      gives: unknown;
    };
    proceed: {
      takes: ProceedArgs;
      gives: unknown;
    };
    compact: {
      takes: TextArgs;
      gives: unknown;
    };
    context: {
      takes: ChatArgs;
      gives: unknown;
    };
    rename: {
      takes: TextArgs;
      gives: unknown;
    };
    export: {
      takes: ExportArgs;
      gives: unknown;
    };
    stop: {
      takes: JobArgs;
      gives: unknown;
    };
    diff: {
      takes: DiffArgs;
      gives: {
        [k: string]: unknown;
      };
    };
    apply: {
      takes: ApplyArgs;
      gives: unknown;
    };
    verify: {
      takes: VerifyArgs;
      gives: unknown;
    };
    review: {
      takes: CodeReviewArgs;
      gives: {
        [k: string]: unknown;
      };
    };
    fix: {
      takes: FixArgs;
      gives: unknown;
    };
    dismiss: {
      takes: FindingArgs;
      gives: unknown;
    };
    comment: {
      takes: CommentArgs;
      gives: unknown;
    };
    swap: {
      takes: ChatArgs;
      gives: unknown;
    };
    discard: {
      takes: ReviewArgs;
      gives: unknown;
    };
    resolve: {
      takes: ResolveArgs;
      gives: unknown;
    };
    undo: {
      takes: UndoArgs;
      gives: unknown;
    };
    restore: {
      takes: RestoreArgs;
      gives: unknown;
    };
    rewind: {
      takes: RewindArgs;
      gives: Rewound;
    };
  };
  requests: {
    chats: {
      takes: ProjectArgs;
      gives: ChatSummary[];
    };
    state: {
      takes: ChatArgs;
      gives: ChatState;
    };
    transcript: {
      takes: ChatArgs;
      gives: {
        [k: string]: unknown;
      }[];
    };
    changes: {
      takes: ChatArgs;
      gives: Changes;
    };
    contents: {
      takes: FileArgs;
      gives: Contents;
    };
    settings: {
      takes: SettingsArgs;
      gives: RunSettings;
    };
    models: {
      takes: SettingsArgs;
      gives: ListedModel[];
    };
    commands: {
      takes: CommandsArgs;
      gives: SlashCommand[];
    };
    providers: {
      takes: Arguments;
      gives: ListedProvider[];
    };
    rules: {
      takes: RulesArgs;
      gives: SavedRules;
    };
    jobs: {
      takes: ChatArgs;
      gives: unknown;
    };
    output: {
      takes: JobArgs;
      gives: JobOutput;
    };
    findings: {
      takes: ChatArgs;
      gives: OpenFinding[];
    };
  };
  stateChanged: StateChange;
}
export interface RunArgs {
  prompt?: string;
  chat?: string | null;
  new?: boolean;
  current?: string | null;
  uri?: string | null;
  range?: Span | null;
  comment?: number | null;
  model?: string | null;
  reasoning?: string | null;
  mode?: string | null;
  apply?: string | null;
  prove?: boolean | null;
  attempts?: number | null;
  images?: string[];
  wait?: boolean;
}
export interface Span {
  start: Point;
  end: Point;
}
export interface Point {
  line: number;
  character?: number;
}
export interface SendArgs {
  text?: string;
  chat?: string | null;
  question?: string | null;
  images?: string[];
  mode?: string | null;
  attempts?: number | null;
  new?: boolean;
  uri?: string | null;
  range?: Span | null;
}
export interface Sent {
  chat: string;
  text: string;
}
export interface ProjectArgs {
  uri?: string | null;
}
export interface ShowArgs {
  chat?: string | null;
  job?: string | null;
  url?: string | null;
}
export interface EditArgs {
  chat?: string | null;
  path: string;
  seen: string;
  edited: string;
}
export interface ChatArgs {
  chat?: string | null;
}
export interface TextArgs {
  text?: string;
  chat?: string | null;
}
export interface AnswerArgs {
  text?: string;
  chat?: string | null;
  question?: string | null;
}
export interface ApprovalArgs {
  chat?: string | null;
  request?: string | null;
  choice?: string | null;
}
export interface DenialArgs {
  chat?: string | null;
  request?: string | null;
  text?: string;
}
export interface RevokeArgs {
  text?: string;
  chat?: string | null;
  uri?: string | null;
}
export interface ResumeArgs {
  chat?: string | null;
  wait?: boolean;
}
export interface ProceedArgs {
  text?: string;
  chat?: string | null;
  wait?: boolean;
}
export interface ExportArgs {
  chat?: string | null;
  path?: string | null;
}
export interface JobArgs {
  job?: string | null;
  chat?: string | null;
}
export interface DiffArgs {
  chat?: string | null;
  paths?: string[] | null;
}
export interface ApplyArgs {
  chat?: string | null;
  wait?: boolean;
  paths?: string[] | null;
  hunk?: string | null;
  packages?: boolean;
}
export interface VerifyArgs {
  chat?: string | null;
  wait?: boolean;
  keep?: boolean;
}
export interface CodeReviewArgs {
  base?: string | null;
  chat?: string | null;
  wait?: boolean;
}
export interface FixArgs {
  chat?: string | null;
  finding?: number | null;
  wait?: boolean;
}
export interface FindingArgs {
  chat?: string | null;
  finding?: number | null;
}
export interface CommentArgs {
  chat?: string | null;
  path: string;
  line?: number | null;
  line_number?: number | null;
  text: string;
}
export interface ReviewArgs {
  chat?: string | null;
  wait?: boolean;
  paths?: string[] | null;
  hunk?: string | null;
}
export interface ResolveArgs {
  chat?: string | null;
  wait?: boolean;
  path: string;
  choice: "mine" | "theirs" | "markers";
  hunk?: string | null;
}
export interface UndoArgs {
  chat?: string | null;
  wait?: boolean;
  decision?: number | null;
  paths?: string[] | null;
  stage?: boolean;
}
export interface RestoreArgs {
  chat?: string | null;
  wait?: boolean;
  decision?: number | null;
}
export interface RewindArgs {
  chat?: string | null;
  run: number;
  step?: number | null;
}
export interface Rewound {
  chat: string;
  reverted: string[];
  not_undone: string[];
  text: string;
}
export interface ChatSummary {
  chat: string;
  title: string;
  updated: number;
  reason: string | null;
  staged: number;
  attempt_of: string | null;
  running: boolean;
  state: "idle" | "running" | "paused" | "waiting";
  jobs: number;
}
export interface ChatState {
  chat: string;
  state: "idle" | "running" | "pausing" | "paused";
  activity: string;
  mode: string | null;
  runs: number;
  unfinished: boolean;
  has_plan: boolean;
  approvals: ApprovalRequested[];
  review: ReviewRequested | null;
  questions: Asked[];
  queued: Queued[];
  todos: Todo[];
  jobs: JobStarted[];
  previews: JobListening[];
  staged: string[];
  verdict: Verdict;
  unstaged: string[];
  unsaved: string[];
  attempts_at: number | null;
  model: string;
  model_calls: number;
  usage: Usage;
  spending: string;
  context_tokens: number;
  offers: Offer[];
  items: (
    | UserItem
    | TextItem
    | ToolItem
    | NoticeItem
    | SummaryItem
    | JobItem
    | QuestionItem
    | AttemptsItem
    | DecisionItem
    | EndingItem
  )[];
}
/**
 * A yes is needed. The first choice is always the one that changes nothing.
 */
export interface ApprovalRequested {
  request: string;
  message: string;
  detail: string;
  choices: string[];
  call: string | null;
  kind: "read" | "edit" | "execute" | "fetch" | "other";
  paths: string[];
  diff: string;
  reason: string;
  parent: string | null;
  of_attempt: number | null;
}
/**
 * A run has left edits.
 */
export interface ReviewRequested {
  request: string;
  message: string;
  detail: string;
  choices: string[];
  parent: string | null;
  of_attempt: number | null;
}
/**
 * The model asks the user.
 */
export interface Asked {
  question: string;
  text: string;
  wait: boolean;
  options: string[];
  parent: string | null;
  of_attempt: number | null;
}
/**
 * The user said something that the model gets at its next step, or in the chat's next run.
 */
export interface Queued {
  text: string;
  images: string[];
  held: boolean;
  path: string | null;
  line: number;
  parent: string | null;
  of_attempt: number | null;
}
export interface Todo {
  content: string;
  status: "pending" | "in_progress" | "completed";
}
/**
 * A command goes on in the background.
 */
export interface JobStarted {
  job: string;
  command: string;
  parent: string | null;
  of_attempt: number | null;
}
/**
 * A job listens on a port. Between runs, only an editor gets this.
 */
export interface JobListening {
  job: string;
  url: string;
  parent: string | null;
  of_attempt: number | null;
}
export interface Verdict {
  verified: boolean | null;
  proven: boolean | null;
  proof: string;
  text: string;
  checked: string | null;
}
export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cached_tokens: number;
  cost: number | null;
}
/**
 * Something that the user can do now: a command, with its arguments.
 */
export interface Offer {
  label: string;
  command: string;
  arguments: {
    [k: string]: unknown;
  };
}
export interface UserItem {
  text: string;
  images: string[];
  kind: "user";
  moment: Moment | null;
}
/**
 * What a chat can be rewound to: before that run, or after its `step`.
 */
export interface Moment {
  run: number;
  step: number | null;
}
/**
 * The model's words. They grow as they stream, and are empty once they are withdrawn.
 */
export interface TextItem {
  kind: "reply" | "reasoning";
  text: string;
  moment: Moment | null;
}
/**
 * A tool call, or one of the checks that follow the last step.
 */
export interface ToolItem {
  call: string;
  tool: string;
  title: string;
  call_kind: "read" | "edit" | "execute" | "fetch" | "other";
  paths: string[];
  nested: boolean;
  attempt: number | null;
  status: "running" | "ok" | "failed" | "denied" | "unknown";
  output: string;
  ms: number | null;
  kind: "tool";
  moment: Moment | null;
}
export interface NoticeItem {
  level: "info" | "warning" | "error";
  text: string;
  kind: "notice";
  moment: Moment | null;
}
/**
 * The history was compacted here.
 */
export interface SummaryItem {
  title: string;
  text: string;
  kind: "summary";
  moment: Moment | null;
}
/**
 * A background job has started or ended.
 */
export interface JobItem {
  job: string;
  command: string;
  text: string;
  ok: boolean;
  kind: "job";
  moment: Moment | null;
}
export interface QuestionItem {
  question: string;
  text: string;
  options: string[];
  open: boolean;
  kind: "question";
  moment: Moment | null;
}
/**
 * The attempts at one prompt.
 */
export interface AttemptsItem {
  run: number;
  rows: AttemptRow[];
  ranked: boolean;
  kind: "attempts";
  moment: Moment | null;
}
export interface AttemptRow {
  attempt: number;
  model: string;
  activity: string;
  result: AttemptResult | null;
  applied: boolean;
  review: Offer | null;
}
export interface AttemptResult {
  chat: string;
  model: string;
  reason:
    | "done"
    | "cancelled"
    | "max_steps"
    | "budget"
    | "stuck"
    | "overflow"
    | "incomplete"
    | "blocked"
    | "unverified"
    | "error";
  verified: boolean | null;
  proven: boolean | null;
  changed: string[];
  attempt: number;
  proof: string;
}
export interface DecisionItem {
  action: "apply" | "discard" | "undo" | "restore";
  ok: boolean;
  text: string;
  files: string[];
  decision: number | null;
  take_back: Offer | null;
  since: string;
  way_on: Offer | null;
  kind: "decision";
  moment: Moment | null;
}
/**
 * The last item of a run.
 */
export interface EndingItem {
  reason:
    | "done"
    | "cancelled"
    | "max_steps"
    | "budget"
    | "stuck"
    | "overflow"
    | "incomplete"
    | "blocked"
    | "unverified"
    | "error";
  level: "info" | "warning" | "error";
  text: string;
  facts: string;
  disk_diff: string;
  kind: "ending";
  moment: Moment | null;
}
export interface Changes {
  chat: string;
  root: string;
  verified: boolean | null;
  ignored: string[];
  files: StagedFile[];
}
/**
 * A staged file, named as an editor needs it.
 */
export interface StagedFile {
  path: string;
  uri: string;
  kind: "created" | "modified" | "deleted" | "moved";
  source: string | null;
  added: number;
  removed: number;
  conflict: boolean;
  old: string | null;
  new: string | null;
  old_form: string;
  new_form: string;
  hunks: Hunk[];
  conflicting_hunks: string[];
}
export interface Hunk {
  id: string;
  line: number;
  old: string;
  new: string;
}
export interface FileArgs {
  chat?: string | null;
  path: string;
}
/**
 * In base64, or None where there is no file.
 */
export interface Contents {
  old: string | null;
  new: string | null;
}
export interface SettingsArgs {
  chat?: string | null;
  uri?: string | null;
}
export interface RunSettings {
  model: string | null;
  mode: string;
  reasoning: string;
  attempts: number;
  root: string;
}
export interface ListedModel {
  name: string;
  provider: string;
  window: number | null;
  input_price: number | null;
  output_price: number | null;
  reasoning: string[];
  images: boolean;
  current: boolean;
}
export interface CommandsArgs {
  uri?: string | null;
  builtin?: boolean;
  chat?: string | null;
}
export interface SlashCommand {
  name: string;
  description: string;
  hint: string;
}
export interface Arguments {
  [k: string]: never;
}
export interface ListedProvider {
  name: string;
  variable: string;
  model: string;
  has_key: boolean;
}
export interface RulesArgs {
  chat?: string | null;
  uri?: string | null;
}
export interface SavedRules {
  root: string;
  rules: string[];
}
export interface JobOutput {
  chat: string;
  job: string;
  text: string;
}
export interface OpenFinding {
  id: number;
  path: string;
  line: number;
  severity: "error" | "warning" | "info";
  message: string;
  origin: "review" | "verify";
  file: string;
  users_line: number | null;
  is_staged: boolean;
}
/**
 * What a client that has the state needs to keep it up to date.
 */
export interface StateChange {
  panels: Panels;
  items: [
    number,
    (
      | UserItem
      | TextItem
      | ToolItem
      | NoticeItem
      | SummaryItem
      | JobItem
      | QuestionItem
      | AttemptsItem
      | DecisionItem
      | EndingItem
    ),
  ][];
  length: number;
}
/**
 * All of a chat but its items. Its size does not grow with the chat.
 */
export interface Panels {
  chat: string;
  state: "idle" | "running" | "pausing" | "paused";
  activity: string;
  mode: string | null;
  runs: number;
  unfinished: boolean;
  has_plan: boolean;
  approvals: ApprovalRequested[];
  review: ReviewRequested | null;
  questions: Asked[];
  queued: Queued[];
  todos: Todo[];
  jobs: JobStarted[];
  previews: JobListening[];
  staged: string[];
  verdict: Verdict;
  unstaged: string[];
  unsaved: string[];
  attempts_at: number | null;
  model: string;
  model_calls: number;
  usage: Usage;
  spending: string;
  context_tokens: number;
  offers: Offer[];
}
