"""A restriction that would refuse nothing is an error, and one that only looks odd still works."""
import pytest

SLIPS = r"""
deny git commit because "no" => a line of its own
deny git commit BECAUSE: no => a line of its own
deny git commit because="no" => a line of its own
deny git push with --force => a line of its own
deny docker run with --privileged => a line of its own
deny git push without --dry-run => a line of its own
deny rm -rf outside-workspace => a line of its own
deny env exactly => a line of its own
deny curl under make => a line of its own
deny curl from claude => a line of its own
deny git push id no-push => a line of its own
deny git push example git push => a line of its own
ask git push grant network => a line of its own
ask make limit time 5 => a line of its own
ask npm install isolate => a line of its own
deny-read ~/.ssh except ~/.ssh/config => a line of its own
deny-variable PAGER for git => a line of its own
hide ~/.ssh because keys => takes none
withhold TOKEN because secret => takes none
deny "git commit" => remove the quotes
ask 'rm -rf /' => remove the quotes
deny "./deploy.sh prod" => remove the quotes
deny "/usr/bin/git push" => remove the quotes
deny {"git push","git commit"} => remove the quotes
deny git "push origin" => remove the quotes
deny git push "origin --force" => remove the quotes
deny rm "-rf /" => remove the quotes
deny git push "Ask me first." => because
list bad "git push" ;; deny $bad => remove the quotes
deny git push ;; with "--force -f" => remove the quotes
deny curl ;; under "npm run" => remove the quotes
deny-read "/etc/a /etc/b" => remove the quotes
withhold "A B" => remove the quotes
deny curl | sh => fed-by
deny git push|pull => {a,b}
deny git add && git commit => a line of its own
deny git push; => a line of its own
deny sleep 9 & => a line of its own
deny echo > /etc/motd => deny-write
deny git push <remote> => placeholder
deny `git push` => not be expanded
deny cat ${HOME}/.ssh => not be expanded
deny curl, wget => {a,b}
deny curl,wget => {a,b}
deny git push,pull => {a,b}
deny rm -r, -f => {a,b}
deny git {push} => braces
deny git push ;; with -f, --force => with spaces
deny-write .env, .envrc => with spaces
hide ~/.ssh,~/.aws => with spaces
withhold A,B => with spaces
deny Bash(git push:*) => shimgate import
deny "Bash(rm)" => shimgate import
deny-read Read(./.env) => shimgate import
deny curl:* => colon
deny git push:* => colon
deny npm publish: => colon
deny git reset --hard:* => colon
deny-read .env: => colon
deny git push // never => comment
deny git push# never => comment
deny git push (never) => comment
deny git push ... => remove it
deny git “push” => curly quote
deny git „push“ => typographic
deny rm −rf => typographic
deny git push<ZWSP> => invisible
deny CI=1 make => deny-variable
deny $ git push => no program
deny --force => no program
deny ^git => no program
deny read ~/.ssh => deny-read
deny network => confine
deny Git push => small letters
deny-read "~/.ssh" => within quotes
hide "$HOME/My files" => within quotes
deny rm -rf "$HOME" => within quotes
deny-write "*.lock" => real star
withhold '*_TOKEN' => real star
withhold $TOKEN => name alone
deny-variable PAGER=less => name alone
"""

HONEST = r"""
deny git commit 'because' no => git commit because no
deny grep because => grep because
deny git commit -m "work in progress" => git commit -m 'work in progress'
deny psql "drop table users" => psql 'drop table users'
deny sudo rm => sudo rm a
deny sudo id -u => sudo id -u
deny make example => make example
deny systemctl isolate => systemctl isolate rescue
deny buildah from alpine => buildah from alpine
deny docker checkpoint create => docker checkpoint create a
deny npm run deploy:* => npm run deploy:prod
deny rake db:* => rake db:drop
deny git push origin main: => git push origin main:
deny mount -o remount,rw => mount -o remount,rw /
deny cut -d, => cut -d, -f1
deny find . -exec ls {} ; => find . -exec ls {} ';'
deny curl http://a/?b=1&c=2 => curl 'http://a/?b=1&c=2'
deny grep '|' => grep '|'
deny pip install a>=1 => pip install 'a>=1'
deny go test ./... => go test ./...
deny nix run nixpkgs#hello => nix run nixpkgs#hello
deny make CC=tcc => make CC=tcc
deny rm -rf '$HOME' => rm -rf '$HOME'
deny "/opt/My App/run" => '/opt/My App/run'
deny "./run me" => './run me'
deny my[' ']tool => 'my tool'
deny Rscript => Rscript a
deny git push # never => git push
deny-read 'My notes' John’s => cat 'My notes'
deny-read ~/'My files' => cat ~/'My files'/a
deny-write src example docs => touch example/a
"""


def rows(table):
    return [line.replace("<ZWSP>", "\u200b").split(" => ") for line in table.strip().splitlines()]


@pytest.mark.parametrize("text, fix", rows(SLIPS))
def test_a_slip_is_an_error_with_its_line_and_fix(box, text, fix):
    lines = ["mode full", *text.split(" ;; ")]
    box.policy("\n".join(lines))
    result = box.bare(box.shimgate, "lint")
    assert result.returncode == 2
    assert f"{box.policy_file}:{len(lines)}: " in result.stderr and fix in result.stderr


@pytest.mark.parametrize("text, command", rows(HONEST))
def test_an_honest_rule_refuses(box, text, command):
    box.write("run me", "", 0o755)
    box.policy(f"mode full\n{text}\n")
    assert box.check("-c", command)["rule"] == f"{box.policy_file}:2"


def test_nothing_starts_under_a_slip(box):
    box.policy('mode full\ndeny "touch marker"')
    result = box.bare(box.shimgate, "run", "--", "touch", "marker")
    assert result.returncode == 125 and not box.marker.exists()
