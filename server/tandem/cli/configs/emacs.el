;;; Tandem, for Emacs 30 or later. Paste into init.el.  -*- lexical-binding: t -*-
;; Eglot runs one server a buffer. To keep your usual one too: pipx install rassumfrassum
;;   C-c t a  code actions: run a `# tandem: ...' comment, approve, review, stop, undo
;;   C-c t t  start a run, on the region if there is one
;;   C-c t s  answer, steer or go on in the latest chat
;;   C-c t r  have the staged edits, or else your uncommitted changes, reviewed
;;   C-c t c  open the chat, whose code actions rewind, plan, and go to other chats

(require 'eglot)
(add-hook 'prog-mode-hook #'eglot-ensure)

(defclass tandem-server (eglot-lsp-server) ())

(define-advice eglot--guess-contact (:around (guess &optional interactive) tandem)
  "Run Tandem beside the usual server, or alone if there is none."
  (pcase-let* ((`(,modes ,project ,class ,usual ,ids) (ignore-errors (funcall guess)))
               (command (seq-take-while #'stringp usual)))
    (cond ((or current-prefix-arg (numberp (cadr usual))) (funcall guess interactive))
          ((not (and command (executable-find (car command))))
           `((,major-mode) ,(eglot--current-project) tandem-server ("tandem" "serve") ("text")))
          ((and (executable-find "rass") (eq class 'eglot-lsp-server))
           `(,modes ,project tandem-server
                    ("rass" "--no-stream-diagnostics" "--log-level" "warn" "--" ,@command
                     "--" "tandem" "serve" ,@(nthcdr (length command) usual))
                    ,ids))
          (t (funcall guess interactive)))))

(cl-defmethod eglot-initialization-options ((_ tandem-server))
  "The usual server's options are for it alone."
  (let ((options (cl-call-next-method)))
    (if (consp options) `(:rass (,(intern ":^(?!tandem)") ,options)) options)))

(defun tandem--alone-p ()
  (let ((server (eglot-current-server)))
    (and (cl-typep server 'tandem-server) (equal (plist-get (eglot--server-info server) :name) "tandem"))))

;; Alone, Tandem offers no more than hints, so the mode keeps its xref, completion and checks.
(define-advice eglot--stay-out-of-p (:after-until (feature) tandem)
  (let ((kept (concat "^\\(xref\\|company\\|imenu\\|eldoc" (and flymake-mode "\\|flymake") "\\)")))
    (and (string-match-p kept (symbol-name feature)) (tandem--alone-p))))
(add-hook 'eglot-managed-mode-hook
          (lambda ()
            (if (not (eglot-managed-p))
                (remove-hook 'flymake-diagnostic-functions #'eglot-flymake-backend t)
              (when (tandem--alone-p)
                (unless (tandem--page-p buffer-file-name)
                  (remove-hook 'completion-at-point-functions #'eglot-completion-at-point t))
                (add-hook 'eldoc-documentation-functions #'eglot-hover-eldoc-function nil t)
                (add-hook 'flymake-diagnostic-functions #'eglot-flymake-backend nil t)
                (flymake-mode 1)))))

(define-advice eglot-code-actions (:around (ask &rest arguments) tandem)
  "Ask afresh. Eglot 1.24 reuses a list that is out of date, and runs a lone action unasked."
  (dlet (eglot--suggestion-overlay) (apply ask arguments)))

;; You count as watching until you press a key. After that, nothing takes your keys or cursor.
(defvar tandem--watching nil)
(add-hook 'pre-command-hook (lambda () (setq tandem--watching nil)))
(cl-defmethod eglot-execute :before ((_ tandem-server) _action) (setq tandem--watching t))

(cl-defmethod eglot-handle-request
  ((_ tandem-server) (_method (eql window/showMessageRequest)) &key message actions &allow-other-keys)
  (let* ((titles (mapcar (lambda (action) (plist-get action :title)) actions))
         (prompt (format "%s\n%s (default %s): " message (string-join titles " / ") (car titles)))
         (completion-ignore-case t))
    (cond ((not (string-prefix-p "Tandem" message)) (cl-call-next-method))
          ((not tandem--watching) (jsonrpc-error :code -32601 :message "Use code actions"))
          (t (condition-case nil
                 (prog1 `(:title ,(completing-read prompt titles nil t nil nil titles))
                   ;; While it seems that a command is running, Eglot 1.24 shows no document.
                   (setq tandem--watching t this-command nil))
               (quit nil))))))

(defun tandem--page-p (name)
  (and name (string-match-p "/tandem/chats/[0-9a-f]+/\\(chat\\.md\\|job\\.md\\|changes\\.diff\\)\\'" name)))
(defun tandem--nothing-to-save (&rest _) (restore-buffer-modified-p nil))
(define-advice eglot--languageId (:after-until (&rest _) tandem)
  (and (tandem--page-p buffer-file-name) (file-name-extension buffer-file-name)))

(defun tandem--attach-page (server)
  "Have SERVER keep the current buffer, a chat or its diff, up to date."
  (unless (and (eglot-managed-p) (eq eglot--cached-server server))
    (when (eglot-managed-p) (eglot--signal-textDocument/didClose) (eglot--managed-mode-off))
    (setq eglot--cached-server server)
    (eglot--maybe-activate-editing-mode))
  (flymake-mode -1) ; the usual server would take it for code
  (set-visited-file-modtime 0) ; the buffer counts, so never ask to reread the file
  (add-hook 'after-change-functions #'tandem--nothing-to-save nil t))

(add-hook 'eglot-connect-hook
          (lambda (server)
            (dolist (buffer (buffer-list))
              (with-current-buffer buffer
                (when (and (tandem-server-p server) (tandem--page-p buffer-file-name) (not (eglot-managed-p)))
                  (tandem--attach-page server))))))

(cl-defmethod eglot-handle-request
  ((server tandem-server) (method (eql window/showDocument)) &key uri selection &allow-other-keys)
  (if (not (tandem--page-p uri))
      (cl-call-next-method)
    (with-current-buffer (find-file-noselect (eglot-uri-to-path uri) t) (tandem--attach-page server))
    (prog1 (cl-call-next-method server method :uri uri :selection selection :takeFocus tandem--watching)
      (when (string-suffix-p ".diff" uri) (setq tandem--watching nil))))) ; no prompt on top of it

(defun tandem--sync (server)
  "Send the typing that Eglot holds back, or an edit could land on the wrong line."
  (dolist (buffer (eglot--managed-buffers server))
    (with-current-buffer buffer (eglot--signal-textDocument/didChange))))

(cl-defmethod eglot-client-capabilities ((_ tandem-server))
  (let* ((all (copy-tree (cl-call-next-method))) (workspace (plist-get all :workspace)))
    (plist-put workspace :workspaceEdit '(:documentChanges t :resourceOperations ["rename"]))
    all))

(defun tandem--rename (old new)
  "Move the file OLD to NEW, with its buffer."
  (rename-file old new)
  (when-let* ((buffer (find-buffer-visiting old)))
    (with-current-buffer buffer
      (when (eglot-managed-p) (eglot--signal-textDocument/didClose) (eglot--managed-mode-off))
      (set-visited-file-name new t t)
      (eglot--maybe-activate-editing-mode))))

(defun tandem--current-p (document)
  (with-current-buffer (find-file-noselect (eglot-uri-to-path (plist-get document :uri)))
    (memql (plist-get document :version)
           (list nil (plist-get (eglot--VersionedTextDocumentIdentifier) :version)))))

(defun tandem--after-renames (edit)
  "Do the renames of EDIT, which Eglot cannot, and return the rest of it."
  (let (rest)
    (seq-doseq (change (plist-get edit :documentChanges))
      (cond ((plist-get change :oldUri)
             (tandem--rename (eglot-uri-to-path (plist-get change :oldUri))
                             (eglot-uri-to-path (plist-get change :newUri))))
            ((> (length (plist-get change :edits)) 0) (push change rest))
            ((not (tandem--current-p (plist-get change :textDocument))) (jsonrpc-error "Outdated"))))
    (if (plist-member edit :documentChanges) (list :documentChanges (vconcat (nreverse rest))) edit)))

(cl-defmethod eglot-handle-request
  ((server tandem-server) (method (eql workspace/applyEdit)) &key edit &allow-other-keys)
  (tandem--sync server)
  (prog1 (let ((inhibit-message t)) (cl-call-next-method server method :edit (tandem--after-renames edit)))
    (tandem--sync server)
    (dolist (window (window-list)) ; keep the chat's latest words in sight
      (with-selected-window window
        (when (and (tandem--page-p buffer-file-name) (string-suffix-p "chat.md" buffer-file-name)
                   (< (count-lines (point) (point-max)) 3))
          (recenter -2))))))

(cl-defmethod eglot-handle-notification
  ((_ tandem-server) (_method (eql window/showMessage)) &key message &allow-other-keys)
  (if (string-prefix-p "Tandem" message) (message "%s" message) (cl-call-next-method)))

(defvar tandem--doing nil)
(add-to-list 'mode-line-misc-info '(tandem--doing tandem--doing))
(cl-defmethod eglot-handle-notification
  ((_ tandem-server) (_method (eql $/progress)) &key token value)
  (if (not (string-prefix-p "tandem-" (format "%s" token)))
      (cl-call-next-method)
    (setq tandem--doing (and (equal (plist-get value :kind) "report")
                             (format "[Tandem: %.40s] " (plist-get value :message))))
    (force-mode-line-update t)))

(defun tandem--command (name &rest fields)
  (let ((server (eglot--current-server-or-lose)))
    (condition-case nil
        (eglot-execute server `(:command ,(concat "tandem." name) :arguments [,fields]))
      (jsonrpc-error nil)))) ; errors also come as messages

(defun tandem-run (prompt)
  (interactive "sTandem: ")
  (tandem--command "run" :prompt prompt :uri (eglot-path-to-uri buffer-file-name)
                   :range (and (use-region-p)
                               (list :start (eglot--pos-to-lsp-position (region-beginning))
                                     :end (eglot--pos-to-lsp-position (region-end))))))
(defun tandem-send (text) (interactive "sTo Tandem: ") (tandem--command "send" :text text))
(defun tandem-review () (interactive) (tandem--command "review"))
(defun tandem-chat () (interactive) (tandem--command "show"))

(define-keymap :keymap eglot-mode-map
  "C-c t a" #'eglot-code-actions "C-c t t" #'tandem-run "C-c t s" #'tandem-send
  "C-c t r" #'tandem-review "C-c t c" #'tandem-chat)
