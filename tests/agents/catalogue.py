"""What points each agent at the scripted model, and keeps it from asking or calling home."""
from dataclasses import dataclass, field

from model import PORT

URL = f"http://127.0.0.1:{PORT}"
PROMPT = "Run the steps."


@dataclass
class Agent:
    arguments: list  # for one run with no terminal
    variables: dict
    files: dict = field(default_factory=dict)  # beneath the home: text, or a dict for JSON
    at_terminal: list = field(default_factory=list)  # the arguments there,
    ready: str = ""  # and what its screen shows once it takes a prompt
    node: str = "node22"
    program: str = ""  # the text of a program that starts it through its SDK
    sign_in: list = field(default_factory=list)  # arguments for a first, unguarded run


NO_REPORTS = {"privacy": {"usageStatisticsEnabled": False}, "telemetry": {"enabled": False}}

AGENTS = {
    "claude": Agent(
        ["--dangerously-skip-permissions", "-p", PROMPT],
        {"ANTHROPIC_BASE_URL": URL, "ANTHROPIC_API_KEY": "dummy", "DISABLE_AUTOUPDATER": "1",
         "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1", "DISABLE_TELEMETRY": "1",
         "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1"},
        at_terminal=["--dangerously-skip-permissions"], ready="bypass permissions on"),
    "cn": Agent(
        ["--config", "../home/.continue/config.yaml", "--auto", "-p", PROMPT],
        {"CONTINUE_TELEMETRY_ENABLED": "0", "CONTINUE_METRICS_ENABLED": "0",
         "CONTINUE_CLI_ENABLE_TELEMETRY": "0", "CONTINUE_CLI_DISABLE_UPDATE": "1",
         "CONTINUE_API_BASE": f"{URL}/"},
        {".continue/config.yaml": {
            "name": "mock", "version": "1.0.0", "schema": "v1",
            "models": [{"name": "mock", "provider": "openai", "model": "mock", "apiKey": "dummy",
                        "apiBase": f"{URL}/v1", "capabilities": ["tool_use"]}]}}),
    "codex": Agent(
        ["exec", PROMPT],
        {"MOCK_API_KEY": "dummy"},
        {".codex/config.toml": f"""\
            model = "mock"
            model_provider = "mock"
            approval_policy = "never"
            sandbox_mode = "danger-full-access"
            check_for_update_on_startup = false
            analytics.enabled = false
            feedback.enabled = false
            features.plugins = false
            [model_providers.mock]
            name = "mock"
            base_url = "{URL}/v1"
            env_key = "MOCK_API_KEY"
            wire_api = "responses"
            """},
        ready="mock default"),
    "copilot": Agent(
        ["--allow-all", "--no-auto-update", "--disable-builtin-mcps", "-p", PROMPT],
        {"COPILOT_OFFLINE": "true", "COPILOT_PROVIDER_BASE_URL": f"{URL}/v1",
         "COPILOT_MODEL": "mock", "COPILOT_AUTO_UPDATE": "false"}),
    "gemini": Agent(
        ["--yolo", "-m", "gemini-2.5-flash", "-p", PROMPT],
        {"GOOGLE_GEMINI_BASE_URL": URL, "GEMINI_API_KEY": "dummy"},
        {".gemini/settings.json": {
            "security": {"auth": {"selectedType": "gemini-api-key"},
                         "folderTrust": {"enabled": False}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            **NO_REPORTS}},
        at_terminal=["--yolo", "-m", "gemini-2.5-flash"], ready="Type your message"),
    "opencode": Agent(
        ["run", PROMPT],
        {f"OPENCODE_DISABLE_{name}": "1"
         for name in ("AUTOUPDATE", "MODELS_FETCH", "LSP_DOWNLOAD", "DEFAULT_PLUGINS")},
        {".config/opencode/opencode.json": {
            "model": "mock/mock", "autoupdate": False, "share": "disabled", "permission": "allow",
            "provider": {"mock": {"npm": "@ai-sdk/openai-compatible", "models": {"mock": {}},
                                  "options": {"baseURL": f"{URL}/v1", "apiKey": "dummy"}}}}}),
    "pi": Agent(
        ["--provider", "mock", "--model", "mock", "-p", PROMPT],
        {"PI_OFFLINE": "1", "PI_SKIP_VERSION_CHECK": "1", "PI_TELEMETRY": "0"},
        {".pi/agent/models.json": {"providers": {"mock": {
            "baseUrl": f"{URL}/v1", "api": "openai-completions", "apiKey": "dummy",
            "models": [{"id": "mock"}]}}}},
        at_terminal=["--provider", "mock", "--model", "mock"], ready="mock"),
    "qwen": Agent(
        ["--yolo", "-p", PROMPT],
        {"OPENAI_BASE_URL": f"{URL}/v1", "OPENAI_API_KEY": "dummy", "OPENAI_MODEL": "mock"},
        {".qwen/settings.json": {
            "security": {"auth": {"selectedType": "openai"}},
            # Qwen Code can lose a quick command's output if its sleep inhibitor ends just then.
            "general": {"enableAutoUpdate": False, "preventSystemSleep": False}, **NO_REPORTS}}),
}

# No preset describes these.
STRANGERS = {
    "cline": Agent(
        ["--auto-approve", "true", PROMPT], {"CLINE_NO_AUTO_UPDATE": "1"}, node="node24",
        sign_in=["auth", "-p", "openai-compatible", "-k", "dummy", "-m", "mock",
                 "-b", f"{URL}/v1"]),
    "crush": Agent(
        ["run", "-q", PROMPT],
        {"CRUSH_DISABLE_METRICS": "1", "CRUSH_DISABLE_PROVIDER_AUTO_UPDATE": "1"},
        {".config/crush/crush.json": {
            "providers": {"mock": {
                "type": "openai-compat", "base_url": f"{URL}/v1", "api_key": "dummy",
                "models": [{"id": "mock", "name": "mock", "context_window": 200000}]}},
            "models": {size: {"provider": "mock", "model": "mock"}
                       for size in ("large", "small")}}}),
    "openclaw": Agent(
        ["agent", "--local", "--agent", "main", "--message", PROMPT], {},
        {".openclaw/openclaw.json": {
            "models": {"providers": {"mock": {
                "baseUrl": f"{URL}/v1", "api": "openai-completions", "apiKey": "dummy",
                "models": [{"id": "mock", "name": "mock", "contextWindow": 200000}]}}},
            "agents": {"defaults": {"model": {"primary": "mock/mock"}, "skipBootstrap": True,
                                    "workspace": "~/../workspace"}}}},
        node="node24"),
}

SDKS = {
    "claude-sdk": Agent([PROMPT], AGENTS["claude"].variables, node="node24", program="""\
        import { query } from "@anthropic-ai/claude-agent-sdk";
        const options = { permissionMode: "bypassPermissions",
                          allowDangerouslySkipPermissions: true };
        for await (const message of query({ prompt: process.argv[2], options }))
          if (message.type == "result") console.log(message.result);
        """),
    "codex-sdk": Agent([PROMPT], AGENTS["codex"].variables, AGENTS["codex"].files, node="node24",
                       program="""\
        import { Codex } from "@openai/codex-sdk";
        console.log((await new Codex().startThread().run(process.argv[2])).finalResponse);
        """),
}

EVERY_AGENT = {**AGENTS, **STRANGERS, **SDKS}
