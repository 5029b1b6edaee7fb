-- Tandem, for Neovim 0.12. Save as ~/.config/nvim/plugin/tandem.lua.
--   gra            code actions: run a `# tandem: ...` comment, approve, review, stop, undo
--   grx            run the code lens on this line
--   :Tandem TEXT   start a run, on the selected lines if any
--   :Tandem! TEXT  answer, steer or go on in the latest chat
--   :Tandem! /code-review  have the staged edits, or else your uncommitted changes, reviewed
--   :Tandem        open the chat, whose code actions rewind, plan, and go to other chats

-- You count as watching until you press a key. After that, nothing takes your keys or cursor.
local watching = false
local pane, note -- windows: for the chat and the diff, and for a long message
vim.on_key(function() watching = false end)

local function say(text, keep) -- in one line, or Neovim would wait for Enter
  local room, line = vim.v.echospace - 1, text
  while vim.fn.strdisplaywidth(line) > room do
    line = vim.fn.strcharpart(line, 0, math.min(vim.fn.strchars(line), room) - 1)
  end
  vim.api.nvim_echo({ { line } }, keep, {})
  if keep and line ~= text then
    note = select(2, vim.lsp.util.open_floating_preview({ text }, '', { border = 'single' }))
  end
end

local handlers = {
  ['workspace/executeCommand'] = function() end, -- errors also come as messages
  ['window/showMessage'] = function(_, params) say(params.message, true) end,
  ['$/progress'] = function(_, params)
    if params.value.kind == 'report' and vim.fn.mode() == 'n' then say('Tandem: ' .. params.value.message, false) end
  end,
  ['workspace/applyEdit'] = function(_, params, ctx) -- quietly: a long notice would swallow a key
    for _, change in ipairs(params.edit.documentChanges or {}) do
      local file = change.textDocument or {}
      local stale = type(file.version) == 'number' and file.version < vim.lsp.util.buf_versions[vim.uri_to_bufnr(file.uri)]
      if stale then return { applied = false } end
    end
    return vim.lsp.handlers[ctx.method](nil, { edit = params.edit }, ctx)
  end,
  ['window/showMessageRequest'] = function(err, params, ctx)
    if not watching then return nil, vim.lsp.rpc.rpc_response_error(-32601) end -- use code actions
    local choice = vim.lsp.handlers[ctx.method](err, params, ctx)
    watching = true
    return choice
  end,
  ['window/showDocument'] = function(err, params, ctx)
    local buffer = vim.uri_to_bufnr(params.uri)
    if pane and vim.api.nvim_win_is_valid(pane) and vim.bo[vim.fn.winbufnr(pane)].buftype == 'nofile' then
      if watching then vim.api.nvim_win_set_buf(pane, buffer) end
    else
      pane = vim.api.nvim_open_win(buffer, false, { split = 'right' })
    end
    vim.fn.bufload(buffer)
    vim.bo[buffer].buftype = 'nofile' -- Tandem keeps it up to date, so there is nothing to save
    if watching then vim.lsp.handlers[ctx.method](err, params, ctx) end
    if params.uri:match('%.diff$') then watching = false end -- no prompt on top of it
    return { success = true }
  end,
}

local function is_chat(buffer)
  return vim.api.nvim_buf_get_name(buffer):match('/tandem/chats/%x+/chat%.md$') ~= nil
end

local function on_init(client)
  local ours, supports = vim.lsp.diagnostic.get_namespace(client.id), client.supports_method
  function client:supports_method(method, buffer) -- elsewhere, a file keeps its own completion and K
    if method == 'textDocument/completion' then return is_chat(buffer or 0) end
    if method == 'textDocument/hover' then return #vim.diagnostic.get(buffer or 0, { namespace = ours }) > 0 end
    return supports(self, method, buffer)
  end
  local request = client.request
  function client:request(method, params, ...)
    if method == 'workspace/executeCommand' then
      watching = true
      pcall(vim.api.nvim_win_close, note, true)
    end
    if method == 'textDocument/codeAction' then -- offer to fix what other servers report
      local here = vim.diagnostic.get(0, { lnum = params.range.start.line })
      params.context = vim.tbl_extend('force', params.context, { diagnostics = vim.lsp.diagnostic.from(here) })
    end
    return request(self, method, params, ...)
  end
  vim.diagnostic.config({ virtual_lines = true, update_in_insert = true }, ours)
end

local function on_attach(client, buffer)
  vim.lsp.codelens.enable(true, { bufnr = buffer })
  if vim.fn.maparg('K', 'n') == '' then
    vim.keymap.set('n', 'K', function()
      local has_hover = #vim.lsp.get_clients({ bufnr = buffer, method = 'textDocument/hover' }) > 0
      return has_hover and '<Cmd>lua vim.lsp.buf.hover()<CR>' or 'K'
    end, { buffer = buffer, expr = true })
  end
  if is_chat(buffer) then -- @files and /commands
    vim.bo[buffer].completeopt = 'menuone,noselect'
    vim.lsp.completion.enable(true, client.id, buffer, { autotrigger = true })
  end
end

local function start(buffer, attach)
  local root = vim.fs.root(buffer, { '.git', '.tandem' }) or vim.fn.getcwd()
  return vim.lsp.start(
    { name = 'tandem', cmd = { 'tandem', 'serve' }, root_dir = root, handlers = handlers,
      on_init = on_init, on_attach = on_attach },
    { bufnr = buffer, attach = attach, reuse_client = function(client) return client.name == 'tandem' end })
end

local function is_file(buffer)
  return vim.bo[buffer].buftype == '' and vim.api.nvim_buf_get_name(buffer) ~= ''
end

vim.api.nvim_create_autocmd({ 'BufReadPost', 'BufNewFile', 'BufWritePost' }, {
  callback = function(event) if is_file(event.buf) then start(event.buf, true) end end,
})

vim.api.nvim_create_user_command('Tandem', function(given)
  local client = assert(vim.lsp.get_client_by_id(start(0, false) or -1), 'tandem is not on PATH')
  vim.wait(10000, function() return client.initialized end)
  local command, fields = 'tandem.run', { prompt = given.args }
  if vim.lsp.buf_is_attached(0, client.id) then fields.uri = vim.uri_from_bufnr(0) end
  if given.range > 0 then fields.range = { start = { line = given.line1 - 1 }, ['end'] = { line = given.line2 } } end
  if given.bang then
    command, fields = 'tandem.send', { text = given.args, uri = fields.uri, range = fields.range }
  elseif given.args == '' then
    command, fields = 'tandem.show', nil
  end
  client:request('workspace/executeCommand', { command = command, arguments = { fields } })
end, { nargs = '*', range = true, bang = true })
