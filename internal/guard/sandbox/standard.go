package sandbox

import (
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
)

// homeSecrets lists what is hidden in the person's home.
func homeSecrets() []string {
	names := strings.Fields(`
		.ssh .gnupg .pki .Xauthority .ICEauthority .config/age .config/sops
		.aws .azure .config/gcloud .gsutil .boto .s3cfg .oci .config/doctl .config/hcloud .fly .config/rclone
		.config/.wrangler .wrangler .config/netlify .local/share/com.vercel.cli .pulumi/credentials.json
		.terraformrc .terraform.d/credentials.tfrc.json .vault-token .databrickscfg
		.kube .docker .config/containers/auth.json .config/helm
		.netrc .git-credentials .config/git/credentials .git-credential-cache .cache/git/credential
		.config/gh .config/hub .config/glab-cli .config/tea
		.npmrc .yarnrc.yml .pypirc .config/pypoetry/auth.toml .local/share/uv/credentials
		.cargo/credentials .cargo/credentials.toml .gem/credentials .local/share/gem/credentials
		.m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties .nuget/NuGet
		.composer/auth.json .config/composer/auth.json .cache/huggingface/token .cache/huggingface/stored_tokens
		.pgpass .my.cnf .mylogin.cnf
		.local/share/keyrings .local/share/kwalletd .local/share/python_keyring .password-store .local/share/gopass
		.config/op .1password .config/1Password .config/Bitwarden .config/keepassxc
		.claude .claude.json .codex .gemini .qwen .cursor .copilot .config/github-copilot .pi .continue .aider.conf.yml
		.local/share/opencode .config/opencode .local/share/crush .config/goose .config/Code .config/Cursor
		.bash_history .zsh_history .zhistory .sh_history .history .zsh_sessions .bash_sessions
		.local/share/fish/fish_history .local/share/atuin .python_history .node_repl_history
		.psql_history .mysql_history .sqlite_history .rediscli_history
		.mozilla .config/mozilla .librewolf .thunderbird .config/google-chrome .config/chromium .config/BraveSoftware
		.config/microsoft-edge .config/vivaldi .config/opera .config/Slack .config/discord .config/Signal
		.var/app snap/firefox snap/chromium
		Library/Keychains Library/Cookies Library/Safari Library/Mail Library/Messages Library/Containers`)
	for _, app := range []string{
		"Google/Chrome", "Chromium", "Firefox", "BraveSoftware", "Microsoft Edge", "Arc", "Vivaldi",
		"1Password", "Bitwarden", "Claude", "Code", "Cursor", "Slack", "Signal", "com.vercel.cli",
	} {
		names = append(names, "Library/Application Support/"+app)
	}
	return append(names, "Library/Group Containers", ".config/Bitwarden CLI")
}

// movedSecrets lists where Reeve's own environment says that some of those are.
func movedSecrets() (paths []string) {
	for _, name := range strings.Fields(`GNUPGHOME PASSWORD_STORE_DIR KUBECONFIG DOCKER_CONFIG GH_CONFIG_DIR NETRC HISTFILE
		AWS_SHARED_CREDENTIALS_FILE AWS_WEB_IDENTITY_TOKEN_FILE GOOGLE_APPLICATION_CREDENTIALS CLOUDSDK_CONFIG AZURE_CONFIG_DIR
		NPM_CONFIG_USERCONFIG CODEX_HOME CLAUDE_CONFIG_DIR QWEN_HOME COPILOT_HOME XDG_RUNTIME_DIR`) {
		paths = append(paths, filepath.SplitList(os.Getenv(name))...)
	}
	for name, usual := range map[string]string{"CARGO_HOME": ".cargo/", "GEMINI_CLI_HOME": "", "XDG_CONFIG_HOME": ".config/", "XDG_DATA_HOME": ".local/share/"} {
		dir := os.Getenv(name)
		if dir == "" {
			continue
		}
		for _, secret := range homeSecrets() {
			if rest, ok := strings.CutPrefix(secret, usual); ok {
				paths = append(paths, filepath.Join(dir, rest))
			}
		}
	}
	return slices.DeleteFunc(paths, func(path string) bool { return !filepath.IsAbs(path) })
}

// systemSecrets lists what is hidden outside the home: the machine's own keys,
// and the folders where other programs keep their sockets and scratch files.
func systemSecrets() []string {
	paths := strings.Fields(`/tmp /var/tmp /run /var/run /dev /proc
		/etc/shadow /etc/shadow- /etc/gshadow /etc/gshadow- /etc/master.passwd /etc/security/opasswd
		/etc/sudoers /etc/sudoers.d /etc/krb5.keytab /etc/ssl/private /etc/pki/tls/private /etc/letsencrypt
		/etc/ssh/ssh_host_rsa_key /etc/ssh/ssh_host_ecdsa_key /etc/ssh/ssh_host_ed25519_key
		/etc/wireguard /etc/NetworkManager/system-connections /etc/kubernetes /etc/rancher
		/etc/apt/auth.conf /etc/apt/auth.conf.d /var/lib/docker /var/lib/kubelet /var/backups`)
	if runtime.GOOS == "darwin" {
		paths = append(paths, "/Library/Keychains/System.keychain", "/var/db/dslocal")
	}
	if temp := os.TempDir(); filepath.IsAbs(temp) && temp != "/" {
		paths = append(paths, temp)
	}
	return paths
}

// systemPrograms lists where NixOS keeps its programs, inside the hidden /run.
func systemPrograms() []string { return []string{"/run/current-system", "/run/opengl-driver"} }

// folderSettings lists what, in any folder of a checkout, makes a program that is
// started there run code.
func folderSettings() []string {
	return []string{
		".reeve", ".claude", ".codex", ".gemini", ".qwen", ".opencode", "opencode.json", "opencode.jsonc", ".cursor",
		".github/hooks", ".github/copilot", ".mcp.json", ".vscode", ".envrc",
	}
}

// checkoutSettings lists the same for its top. With a HEAD there, git may take the top
// for a bare repository.
func checkoutSettings() []string { return append(folderSettings(), "HEAD") }

// homeSettings lists the same for the home, in case that is writable.
func homeSettings() []string {
	return strings.Fields(`.profile .bashrc .bash_profile .bash_login .bash_logout .bash_aliases
		.zshenv .zprofile .zshrc .zlogin .zlogout .cshrc .tcshrc .kshrc .config/fish .xprofile .xinitrc .pam_environment
		.gitconfig .config/git .config/autostart .config/systemd .config/environment.d .config/direnv
		.local/bin Library/LaunchAgents`)
}
