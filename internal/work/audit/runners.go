package audit

import (
	"encoding/json"
	"maps"
	"path"
	"slices"
	"strings"
)

// isRunner reports a file that says how tests are run, in whole or in part.
func isRunner(file string) bool {
	name := path.Base(file)
	return isPipeline(file) || isMakefile(name) || strings.HasSuffix("/"+file, "/.cargo/config.toml") ||
		oneOf(name, "package.json pyproject.toml setup.cfg Cargo.toml pytest.ini .pytest.ini tox.ini noxfile.py sitecustomize.py .coveragerc .rspec .npmrc mocha.opts nextest.toml") ||
		beginsWith(name, "jest.config. jest.setup. vitest.config. vitest.workspace. vitest.setup. .mocharc karma.conf. playwright.config. cypress.config. ava.config. phpunit.xml")
}

// isPipeline reports the settings of CI, and Reeve's own.
func isPipeline(file string) bool {
	if rest, beside := strings.CutPrefix(file, "../"); beside {
		_, file, _ = strings.Cut(rest, "/")
	}
	return beginsWith(file, ".reeve/ .github/workflows/ .github/actions/ .circleci/ .buildkite/ .ci/ .gitlab-ci.yml .travis.yml azure-pipelines.yml Jenkinsfile")
}

func isMakefile(name string) bool {
	return oneOf(strings.ToLower(name), "makefile gnumakefile justfile .justfile")
}

// isLinter reports the settings of a linter that a check may run.
func (s Suite) isLinter(file string) bool {
	return beginsWith(path.Base(file), ".golangci. .eslintrc .eslintignore eslint.config. ruff.toml .ruff.toml .flake8 mypy.ini clippy.toml") &&
		slices.ContainsFunc(slices.Collect(maps.Keys(s.words)), func(word string) bool {
			return strings.Contains(word, "lint") || oneOf(word, "ruff flake8 mypy clippy")
		})
}

// A part is a piece of a runner's file that bears on the checks.
type part struct {
	text string
	// mayBeNew is set if adding it takes nothing from the checks, and mayGrow if adding words to it does not.
	mayBeNew, mayGrow bool
}

func (s Suite) reviewRunners(files []File) (flags []Flag) {
	for _, f := range files {
		parts, whole := s.partsOf(f.Path)
		// The manifest of a new package governs no test that was there.
		if f.Added && !whole && path.Dir(f.Path) != "." {
			continue
		}
		before, after := parts(f.Old), parts(f.New)
		names := slices.Concat(slices.Collect(maps.Keys(before)), slices.Collect(maps.Keys(after)))
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			was, had := before[name]
			is, has := after[name]
			what := "changed"
			switch {
			case had == has && (was.text == is.text || is.mayGrow && grew(was.text, is.text)), !had && is.mayBeNew:
				continue
			case !had:
				what = "added"
			case !has:
				what = "removed"
			}
			flags = append(flags, flag(RunnerEdited, f.Path, 0, name+" "+what, name, is.text))
		}
	}
	return flags
}

// grew reports whether is has every line that was has.
func grew(was, is string) bool {
	kept := tally{}
	for line := range strings.Lines(is) {
		kept[line]++
	}
	return !slices.ContainsFunc(slices.Collect(strings.Lines(was)), func(line string) bool { return !kept.take(line) })
}

// partsOf returns the function that picks a file's parts, by name, and whether it takes the whole.
func (s Suite) partsOf(file string) (parts func(src string) map[string]part, whole bool) {
	switch name := path.Base(file); {
	case name == "package.json":
		return s.packageParts, false
	case isMakefile(name) && name != "GNUmakefile":
		return s.makeParts, false
	case oneOf(name, "pyproject.toml setup.cfg Cargo.toml"):
		return sectionParts, false
	}
	name := "settings of the checks are"
	if isPipeline(file) {
		name = "settings of CI or of Reeve are"
	}
	return func(src string) map[string]part {
		if src == "" {
			return nil
		}
		var all strings.Builder
		for _, s := range parse(file, src) {
			all.WriteString(squeezed(s))
		}
		return map[string]part{name: {text: all.String()}}
	}, true
}

// judges reports a script or target that a command names, or that is named like a check.
func (s Suite) judges(name string) bool {
	return s.words[name] || beginsWith(name, "test check verify") || name == "ci"
}

func (s Suite) packageParts(src string) map[string]part {
	var manifest map[string]any
	_ = json.Unmarshal([]byte(src), &manifest) // One that can't be read has no parts.
	parts := map[string]part{}
	for key, value := range manifest {
		if oneOf(key, "jest mocha ava vitest tap nyc c8") {
			settings, _ := json.Marshal(value) // It has just been unmarshalled.
			parts["the settings of "+key+" are"] = part{text: string(settings)}
		}
	}
	scripts, _ := manifest["scripts"].(map[string]any)
	var visit func(name string, mayBeNew bool)
	visit = func(name string, mayBeNew bool) {
		command, exists := scripts[name].(string)
		if label := "the script " + name + " is"; exists && parts[label].text == "" && command != "" {
			parts[label] = part{text: command, mayBeNew: mayBeNew}
			for word := range strings.FieldsSeq(command) {
				visit(word, true)
			}
			visit("pre"+name, false)
			visit("post"+name, false)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		if s.judges(name) || s.hasSetup && oneOf(name, "preinstall install postinstall prepare") {
			visit(name, !s.words[name] && s.judges(name))
		}
	}
	return parts
}

// sectionParts picks the sections and keys about tests from a TOML or INI file.
func sectionParts(src string) map[string]part {
	parts, section := map[string]part{}, ""
	for _, s := range lines(src) {
		line := strings.ReplaceAll(squeezed(s), ",", "")
		if strings.HasPrefix(s.at(0), "[") && strings.HasSuffix(line, "]") && !strings.Contains(strings.Join(s.words, ""), ",") {
			section = strings.Trim(line, "[]")
		} else if beginsWith(section, "tool.pytest tool:pytest tool.tox tool.coverage coverage:") || beginsWith(line, "test=false autotests= doctest=false harness=") {
			label := "the section [" + section + "] is"
			parts[label] = part{text: parts[label].text + line}
		}
	}
	return parts
}

// makeParts picks the targets of a Makefile or justfile that judge, and the variables that they use.
func (s Suite) makeParts(src string) map[string]part {
	parts, variables := map[string]part{}, map[string]string{}
	var targets []string
	recipes, isFirst := "", true
	for line := range strings.Lines(strings.ReplaceAll(src, "\\\n", " ")) {
		words := strings.Fields(line)
		head, needs, isRule := strings.Cut(line, ":")
		name, _, isVariable := strings.Cut(line, "=")
		switch {
		case len(words) == 0 || words[0][0] == '#':
		case line[0] == '\t' || line[0] == ' ':
			for _, label := range targets {
				// Added lines are welcome, but not a second recipe, which replaces the first.
				parts[label] = part{parts[label].text + strings.Join(words, " ") + "\n", parts[label].mayBeNew, parts[label].mayGrow}
				recipes += line
			}
		case isVariable && (!isRule || len(name) <= len(head)+1):
			variables[strings.Trim(strings.TrimPrefix(name, "export "), " \t:?+")] += strings.Join(words, " ")
		case isRule:
			targets = nil
			for target := range strings.FieldsSeq(head) {
				isDefault := isFirst && target[0] != '.' && (s.words["make"] || s.words["just"]) && !slices.ContainsFunc(slices.Collect(maps.Keys(s.words)), isTarget(src))
				if isFirst = isFirst && target[0] == '.'; s.judges(target) || isDefault || target == ".IGNORE" {
					label := "the target " + target + " is"
					earlier, repeated := parts[label]
					needs, _, _ := strings.Cut(needs, "#")
					parts[label] = part{earlier.text + strings.Join(append(strings.Fields(needs), ""), "\n"), !s.words[target] && target[0] != '.', !repeated}
					targets = append(targets, label)
				}
			}
		}
	}
	for name, value := range variables {
		if oneOf(name, "SHELL MAKEFLAGS .SHELLFLAGS") || slices.ContainsFunc([]string{"(" + name + ")", "{" + name + "}"}, func(use string) bool { return strings.Contains(recipes, use) }) {
			parts["the variable "+name+" is"] = part{text: value, mayBeNew: !oneOf(name, "SHELL MAKEFLAGS .SHELLFLAGS")}
		}
	}
	return parts
}

func isTarget(src string) func(word string) bool {
	return func(word string) bool { return strings.Contains("\n"+src, "\n"+word+":") }
}
