package ui

import (
	"context"

	"reeve/internal/guard/access"
)

// RepositoryField words the field that names a new workspace, for which a tenant has no path of its own.
func RepositoryField(ctx context.Context) (called, help, example string) {
	if access.From(ctx).Tenant != "" {
		return "URL", "The HTTPS URL of a git repository, or the path of one that the operator has given your team.", "https://github.com/acme/app"
	}
	return "path", "The whole path of a git repository or a folder, on the machine that Reeve runs on.", "/home/you/project"
}
