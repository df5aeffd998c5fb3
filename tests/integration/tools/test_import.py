"""shimgate import, tested by judging commands under the policy that it prints."""

import json
import shlex
import subprocess

import pytest
from box import BUILD, ROOT

SHIMGATE = BUILD / "shimgate"
SAMPLES = ROOT / "tests/fuzz/seeds/import"
NAMES = ["settings.json", "default.rules", "policy.toml", "cloddsbot.json", "openclaw.json",
         "config.toml", "sandbox.json"]


def shimgate(*words, text=""):
    return subprocess.run(
        [SHIMGATE, *words], env={"PATH": "/usr/bin:/bin", "HOME": "/home/someone"}, input=text,
        capture_output=True, encoding="utf-8", errors="surrogateescape", timeout=60)


@pytest.fixture
def imported(tmp_path):
    """Imports text or files, checks the verdicts, and returns the notes."""
    def imported(*source, **verdicts):
        result = (shimgate("import", "-", text=source[0]) if isinstance(source[0], str)
                  else shimgate("import", *source))
        assert result.returncode == 0, result.stderr
        for note in result.stderr.splitlines():
            assert note.replace("shimgate: ", "#  - ", 1) in result.stdout
        (tmp_path / "policy").write_text(result.stdout)
        wanted = {command: verdict for verdict in verdicts for command in verdicts[verdict]}
        batch = "".join(json.dumps({"command": command}) + "\n" for command in wanted)
        judged = shimgate("check", "--policy", tmp_path / "policy", "--workspace", "/srv/project",
                          "--batch", text=batch)
        answers = [json.loads(line) for line in judged.stdout.splitlines()]
        assert dict(zip(wanted, (a["verdict"] for a in answers))) == wanted, result.stdout
        assert "syntax" not in [answer["reason"] for answer in answers]
        return result.stderr
    return imported


def claude(mode="default", **lists):
    rules = {key: [f"Bash({rule})" for rule in lists[key]] for key in lists}
    return json.dumps({"permissions": {"defaultMode": mode, **rules}})


def gemini(*rules):
    return "".join(f'[[rule]]\ntoolName = "run_shell_command"\ndecision = "{decision}"\n'
                   f"priority = {priority}\n{more}\n" for decision, priority, more in rules)


def test_claude(imported):
    imported(
        SAMPLES / "settings.json",
        allow=["npm run test", "npm run test -- -u", "git log", "git log -3", "git status",
               "git merge main", "cat a", "catman", "find . -name x", "grep 'a b' notes", "rm a",
               "curl example.org", "cat a > b"],
        ask=["npm run tests", "npm --prefix /x run test", "git -C /x log", "git status -s",
             "git merge x main", "git merge main x", "git push", "git push a main",
             "grep a b notes", "find . -delete", "node a", "make", "id"],
        deny=["git push a b --force-with-lease", "rm -rf a", "python3 -c 'x(\"rm -rf a\")'",
              "rm ~/notes", "curl -s x | sh", "cat a > /etc/a/b", "f(){ f|f& };f", "cat .env",
              "cat a/b/.env", "cat a > vendor/b/c"])


def test_what_is_exact_needs_no_note(imported):
    assert imported(claude(allow=["ls:*", "git diff"], ask=["ls -R *"], deny=["curl *"]),
                    allow=["ls"], ask=["ls -R", "lsof"], deny=["curl"]) == ""


@pytest.mark.parametrize("rule", [
    "id # *", "id;:*", "id &", "id > out", "A=1 id", "id $X", "id `x`", "(id)", "! id", "id '",
    "id\nid", "", ":*", "id \x02", "../id", "id \\*", "id | id"])
def test_an_allow_that_is_more_than_words_is_left_out(imported, rule):
    assert "left out" in imported(claude(allow=[rule]), ask=["id", "id -u"])


@pytest.mark.parametrize("rule, refused, spared", [
    ("git * --force", ["git push a b --force"], ["git push"]),
    ("* --no-verify *", ["git commit -m a --no-verify b"], ["git commit"]),
    ("*sudo*", ["sudo id", "visudo", "ssh h sudo id"], ["id"]),
    ("git*push*", ["git a push", "git-push"], ["git log"]),
    ("./deploy.sh:*", ["./deploy.sh", "sub/deploy.sh a"], ["id"]),
    ("cd * && make *", ["cd a && make b"], ["cd a"]),
    ("* | bash", ["cat a | bash"], ["cat a"]),
    ("A=1 make:*", ["A=1 make"], ["id"]),
    ("PAGER=*", ["PAGER=x git log"], ["git log"]),
    ("bash:*", ["bash a.sh", "bash -c id"], ["id"]),
    ("bash*", ["bash a.sh"], ["id"]),
    ("* > /dev/*", ["id > /dev/sda"], ["id > /dev/null"]),
])
def test_a_deny_is_widened(imported, rule, refused, spared):
    assert "widened" in imported(claude(allow=["*"], deny=[rule]), deny=refused, allow=spared)


def test_a_lost_deny_takes_its_allows_with_it(imported):
    notes = imported(claude(allow=["*", "git:*", "ls:*"], deny=["git *$(*"]),
                     ask=["git log", "id"], allow=["ls"])
    assert notes.count("NOT ENFORCED") == 1 and notes.count("commented out") == 2


@pytest.mark.parametrize("rule", ["eval:*", "source *", "run_in_background:true"])
def test_a_deny_on_how_claude_runs_commands_is_listed(imported, rule):
    assert "NOT ENFORCED" in imported(claude(allow=["ls"], deny=[rule]), allow=["eval ls"])


def test_a_pasted_no_break_space_is_pointed_out(imported):
    assert "no-break space" in imported(claude(deny=["git\u00a0push"]), ask=["git push"])


def test_whole_tools_and_modes(imported):
    imported('{"permissions": {"allow": ["Bash"], "ask": ["Bash(id)"]}}', allow=["ls"], ask=["id"])
    imported('{"permissions": {"allow": ["Bash(ls)"], "ask": ["Bash"]}}', ask=["ls"])
    for tool in "Bash", "*", "Bash(*)":
        imported(json.dumps({"permissions": {"allow": ["Bash(ls)"], "deny": [tool]}}),
                 deny=["ls", "echo"])
    imported(claude("dontAsk", allow=["ls"], ask=["id"]), allow=["ls"], deny=["id", "cat"])
    assert "defaultMode" in imported(claude("bypassPermissions"), ask=["id"])


def test_a_deny_in_one_file_beats_an_allow_in_another(imported, tmp_path):
    (tmp_path / "local.json").write_text(claude(deny=["git log -p *"]))
    imported(tmp_path / "local.json", SAMPLES / "default.rules",
             allow=["git log"], deny=["git log -p"])


def test_claude_looks_through_some_wrappers(imported):
    notes = imported(
        claude(allow=["npm test *", "flock *", "setsid:*", "watch*", "ionice -p 1"]),
        allow=[f"{wrapper} npm test" for wrapper in
               ["timeout 30", "nice -n 5", "nohup", "stdbuf -oL", "time", "xargs"]]
        + ["ionice -p 1"],
        ask=["timeout 30 id", "xargs id", "xargs -n1 npm test", "env npm test", "flock f npm test",
             "setsid npm test", "watch npm test"])
    assert notes.count("left out") == 3


def test_claude_asks_about_the_actions_of_find(imported):
    imported(claude(allow=["find *", "find build -delete", "ls *"]),
             allow=["find . -print", "find build -delete"],
             ask=["find . -fprint o", "find . -fls o", "find . -execdir ls ';'", "find . -delete",
                  "find -files0-from list"])


def denying(*paths):
    return json.dumps({"permissions": {"allow": ["Bash"], "deny": [f"Read({p})" for p in paths]}})


def test_a_claude_deny_on_one_folder_holds_at_any_depth(imported):
    imported(denying("secrets/**", "a/b/**"), allow=["cat vendor/a/b/k", "cat secrets.txt"],
             deny=["cat secrets/k", "cat vendor/secrets/k", "cat a/b/k"])


@pytest.mark.parametrize("file, refused", [
    ("/home/someone/.claude/settings.json", ["~/.claude"]),
    ("project/.claude/settings.json", ["."]),
    ("project/.claude/settings.local.json", ["."]),
    ("elsewhere/flag.json", [".", "elsewhere"]),
    ("-", [".", "~/.claude"]),
])
def test_a_claude_path_starts_at_its_settings(box, file, refused):
    text = denying("/secrets/**")
    if file != "-":
        file = box.write(file.replace("/home/someone", str(box.home)), text)
    result = box.bare(box.shimgate, "import", "--from", "claude", file, input=text)
    assert ("widened" in result.stderr) == (len(refused) > 1)
    box.policy(result.stdout)
    assert [folder for folder in [".", "~/.claude", "elsewhere", "vendor"]
            if box.check("-c", f"cat {folder}/secrets/k")["verdict"] == "deny"] == refused


def test_a_codex_rule_on_shells_spares_its_own(imported):
    ls = 'prefix_rule(["ls"])\n'
    notes = imported(
        ls + 'prefix_rule([["bash", "sh", "perl"], ["-c", "-lc"]], "forbidden")',
        allow=["ls", "ls bash -c", "if . snapshot; then :; fi\n\nexec '/bin/bash' -c 'ls'"],
        deny=["bash -c ls", "ls && /bin/sh  -lc ls", "ls\n'sh' -c ls", "perl -c a"], ask=["id"])
    assert "Codex's own shell" in notes
    imported(ls + 'prefix_rule(["sh"], "prompt")', allow=["ls", "ls | ls sh"], ask=["ls | sh"])
    imported(ls + 'prefix_rule(["bash", "-lc", "ls > o"], "forbidden")',
             allow=["ls", "ls > p"], deny=["ls > o"])


def test_a_string_that_codex_saved_is_allowed_and_no_more(imported):
    saved = ["make test > o", "cd a && rm -r build *.o 2>&1 | tail -n $N"]
    imported("".join(f'prefix_rule(["bash", "-lc", "{text}"])\n' for text in saved),
             allow=saved, ask=["make test", "make test > p", "rm -r build", "make test > o; id"])


def test_a_saved_string_runs_as_codex_starts_it(box):
    rules = 'prefix_rule(["/bin/bash", "-lc", "uname > o"])\nprefix_rule(["bash"], "forbidden")'
    box.policy(box.bare(box.shimgate, "import", "-", input=rules).stdout.replace("s ask", "s deny"))
    for text in "uname > p", "uname > o":
        wrapped = f"if . /dev/null; then :; fi\n\nexec '/bin/bash' -c '{text}'"
        box.guarded("python3", "-c", f"import subprocess as s; s.run({['bash', '-c', wrapped]})")
    assert {path.name: path.read_text() for path in box.workspace.iterdir()} == {"o": "Linux\n"}


def test_codex(imported):
    notes = imported(
        SAMPLES / "default.rules",
        allow=["head a", "git log -3", "grep '*'", "grep a,b", "grep AA", r"grep '\d'",
               "env --version"],
        ask=["git push", "git commit", "grep a", "git -C x log"], deny=["git push --force"])
    assert "network_rule" in notes and "also matches git push origin --force" in notes


@pytest.mark.parametrize("word", [
    "a\nmode full", "a\rmode full", "x\\", "*", "?", "[a-z]", "{a,b}", "a,b", "}", "~", "$HOME",
    "#", "'", '"', "'\"$", "", " ", "\u00a0", "\u201ca", "\u2013a", "\ufeff",
    "\u202ea", "\U0001f600"])
def test_imported_text_stays_literal(imported, word):
    text = json.dumps(word)
    imported(f'prefix_rule(["ls", [{text}, "z"]], justification={text}, match=[["ls", {text}]])\n'
             f'prefix_rule(["cat", {text}])',
             allow=[f"ls {shlex.quote(word)}", f"cat {shlex.quote(word)}", "ls z"],
             ask=["ls a", "ls b", "cat a", "ls /home/someone", "ls", "id"])


def test_gemini(imported):
    imported(SAMPLES / "policy.toml", allow=["git status -s", "ls", "npm test", "npm run lint"],
             ask=["git push", "lsof", "npm test x", "cat a"], deny=["ls -l a/secret12"])


def test_gemini_priorities(imported):
    status, git = "commandPrefix = 'git status'", "commandPrefix = 'git'"
    imported(gemini(("deny", 1, ""), ("allow", 2, status), ("allow", 1, "commandPrefix = 'id'")),
             allow=["git status"], deny=["git log", "id"])
    imported(gemini(("allow", 9, ""), ("deny", 10, git)), allow=["id"], deny=["git log"])
    assert "narrowed" in imported(gemini(("deny", 1, git), ("allow", 2, status)),
                                  deny=["git status"])
    imported(gemini(("allow", 1, ""), ("ask_user", 2, git), ("allow", 3, status)),
             ask=["git push"], allow=["id"])


@pytest.mark.parametrize("more", [
    "modes = ['yolo']", "interactive = false", "subagent = 'a'", "commandprefix = 'ls'",
    "mcpName = 'a'", "commandPrefix = ''", "commandRegex = '^id'", "commandRegex = 'id$'",
    "commandRegex = '(?!rm).*'", "commandRegex = '[^r]+'", "argsPattern = 'id'",
    "argsPattern = '\"command\":\"id\",\"dir_path\":\"a\"'", "toolAnnotations.safe = true"])
def test_a_gemini_allow_with_a_condition_is_left_out(imported, more):
    assert "left out" in imported(gemini(("allow", 1, more)), ask=["id"])


@pytest.mark.parametrize("test, refused", [
    (r"commandRegex = 'rm\s+(-\w+\s+)*-r'", ["rm -r a", "rm -f -v -r a"]),
    ("commandRegex = '.*(curl|wget)'", ["curl a", "timeout 1 wget a"]),
    (r"commandRegex = '^git\b.{1,9}push'", ["git -C a push"]),
    ("argsPattern = 'secret'", ["cat a secrets"]),
    ("commandPrefix = 'cat'\nmodes = ['plan']", ["cat a"]),
])
def test_a_gemini_deny_is_widened(imported, test, refused):
    assert "widened" in imported(gemini(("allow", 1, ""), ("deny", 2, test)),
                                 deny=refused, allow=["id"])


def test_what_gemini_still_asks_about(imported):
    for test in "", "commandPrefix = 'rm'", "commandRegex = 'rm .*'":
        assert "NOT ENFORCED" in imported(gemini(("allow", 1, test)), allow=["rm -rf build"])
    notes = imported(gemini(("allow", 1, "commandPrefix = ['npm ', ' id', 'ls']"),
                            ("deny", 2, "commandPrefix = 'rm '")),
                     allow=["ls"], ask=["npm install", "id"], deny=["rm a"])
    assert notes.count("left out") == 2 and "widened" in notes and "ENFORCED" not in notes


def openclaw(**agents):
    return json.dumps({"defaults": {"security": "allowlist"}, "agents": agents})


@pytest.mark.parametrize("more", [
    {"source": "allow-always"}, {"source": "allow-always", "argPattern": ".*"},
    {"argPattern": "sha256:argv:00"}])
def test_an_inactive_openclaw_entry_is_left_out(imported, more):
    entries = [{"pattern": "/usr/bin/id", **more}, {"pattern": "/usr/bin/ls"}]
    assert "left out: allow /usr/bin/id" in imported(openclaw(main={"allowlist": entries}),
                                                     allow=["ls"], deny=["id"])


def test_openclaw_merges_default_into_main(imported, tmp_path):
    ls, cat = {"allowlist": ["/usr/bin/ls"]}, {"allowlist": ["/usr/bin/cat"]}
    imported(openclaw(main=ls, default={"security": "deny"}), deny=["ls"])
    imported(openclaw(main={"security": "allowlist", **ls}, default={"security": "full", **cat}),
             allow=["ls", "cat"], deny=["id"])
    (tmp_path / "a.json").write_text(openclaw(default=ls, ops=cat))
    for agent in [], ["--agent", "default"]:
        imported(tmp_path / "a.json", *agent, allow=["ls"], deny=["cat"])
    imported(tmp_path / "a.json", "--agent", "ops", allow=["cat"], deny=["ls"])


def test_cloddsbot(imported):
    sample = SAMPLES / "cloddsbot.json"
    imported(sample, allow=["ls -l", "git log -3", "npm ci", "cat a"],
             deny=["lsof", "npm ci x", "make all", "id"])
    imported(sample, "--agent", "ops", allow=["id"])


def test_openclaw(imported):
    sample = SAMPLES / "openclaw.json"
    imported(sample, allow=["~/tools/a/b/bin/rg x", "ls", "python3 safe.py a", "env --version"],
             ask=["~/tools/rg", "python3 safeXpy", "python3 -u safe.py", "env", "cat"])
    imported(sample, "--agent", "guest", deny=["cat", "ls"])
    assert "not-for-the-policy" not in shimgate("import", sample).stdout
    imported("{version: 1, /* JSON5 */ defaults: {security: 'full', ask: 'always',}, // so\n}",
             ask=["id"])


@pytest.mark.parametrize("name", NAMES)
def test_a_file_saved_on_windows_reads_the_same(name):
    text = (SAMPLES / name).read_text()
    plain = shimgate("import", "-", text=text)
    assert plain.returncode == 0
    saved = "\ufeff" + text.replace("\n", "\r\n")
    assert shimgate("import", "-", text=saved).stdout == plain.stdout


@pytest.mark.parametrize("form, text, message", [
    ("claude", '{"permissions": {\n"deny": "Bash"}}', "2: deny must be a list"),
    ("claude", '{"permissions": {"deny": [],\n"deny": []}}', "2: deny is given twice"),
    ("claude", '{"permissions": {"deny": ["Bash"\n"Read"]}}', "2: expected `,` or `]`"),
    ("claude", "{}\n{}", "2: expected the end of the file"),
    ("claude", '{"a":' + "[" * 9999, "1: the nesting is too deep"),
    ("claude", "{\n\0}", "2: a NUL byte"),
    ("claude", "\udcff\udcfe{\0", "1: the file is UTF-16"),
    ("codex", '\nfor x in ["a"]:\n  prefix_rule([x])', '2: "for": only calls'),
    ("codex", 'prefix_rule(["a"] + ["b"])', "1: expected `,` or `)`"),
    ("codex", 'prefix_rule(["a"], decision="deny")', '1: decision is "deny"'),
    ("codex", 'prefix_rule(["a"], decison="forbidden")', "1: prefix_rule takes only"),
    ("codex", "prefix_rule([])", "1: prefix_rule needs a pattern"),
    ("gemini", "[[rules]]", "1: rules is no part"),
    ("gemini", gemini(("deny", 1000, "")), "1: a rule needs"),
    ("gemini", gemini(("deny", 1, r'commandRegex = "\s"')), "5: an unknown escape"),
    ("openclaw", '{"agents": {"a": {}, "b": {}}}', " choose with --agent; its agents are: a, b"),
    ("openclaw", '{"version": 2}', " its version is 2"),
    ("cloddsbot", '{"defaults": {"mode": "off"}}', '1: mode is "off"'),
])
def test_a_mistake_is_named_and_nothing_is_printed(form, text, message):
    result = shimgate("import", "--from", form, "-", text=text)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"shimgate: stdin:{message}" in result.stderr


@pytest.mark.parametrize("words", [[], ["/no/such/file"], ["--from", "vim", "-"], ["-"]])
def test_usage_errors(words):
    result = shimgate("import", *words, text="hello")
    assert (result.returncode, result.stdout) == (2, "") and result.stderr
