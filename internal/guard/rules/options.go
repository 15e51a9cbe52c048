package rules

import (
	"slices"
	"strings"
)

// An optionSyntax is how a program tells its options from its operands.
type optionSyntax struct {
	// valued are the letters that take a value, and attached those that take one
	// only in the same word.
	valued, attached string
	// long are the long options that take a value, with spaces between them.
	long string
	// inOrder ends the options at the first operand.
	inOrder bool
}

// An option's name is one letter, or starts with two dashes.
type option struct {
	name  string
	value word
}

type options []option

func (s optionSyntax) split(args []word) (found options, operands []word) {
	for i := 0; i < len(args); i++ {
		arg, wantsValue := args[i], false
		switch {
		case arg.text == "--":
			return found, append(operands, args[i+1:]...)
		case strings.HasPrefix(arg.text, "--"):
			name, value, hasValue := strings.Cut(arg.text, "=")
			found = append(found, option{name, arg.part(value)})
			wantsValue = !hasValue && abbreviates(name, s.long)
		case len(arg.text) > 1 && arg.text[0] == '-':
			found, wantsValue = s.appendLetters(found, arg)
		case s.inOrder:
			return found, args[i:]
		default:
			operands = append(operands, arg)
		}
		if wantsValue && i+1 < len(args) {
			i++
			found[len(found)-1].value = args[i]
		}
	}
	return found, operands
}

func (s optionSyntax) appendLetters(found options, arg word) (_ options, wantsValue bool) {
	for i := 1; i < len(arg.text); i++ {
		letter, rest := arg.text[i:i+1], arg.text[i+1:]
		if strings.Contains(s.valued+s.attached, letter) {
			return append(found, option{letter, arg.part(rest)}), rest == "" && strings.Contains(s.valued, letter)
		}
		found = append(found, option{name: letter})
	}
	return found, false
}

// values returns the value of each option that is one of letters, or one of the
// long names, however abbreviated.
func (o options) values(letters, long string) (values []word) {
	for _, option := range o {
		if len(option.name) == 1 && strings.Contains(letters, option.name) || abbreviates(option.name, long) {
			values = append(values, option.value)
		}
	}
	return values
}

func (o options) has(letters, long string) bool { return o.values(letters, long) != nil }

func abbreviates(option, names string) bool {
	given, isLong := strings.CutPrefix(option, "--")
	return isLong && given != "" && strings.Contains(" "+names, " "+given)
}

// isOneOf reports whether name is in a list with spaces between its names.
func isOneOf(name, names string) bool {
	for candidate := range strings.FieldsSeq(names) {
		if name == candidate {
			return true
		}
	}
	return false
}

func isOption(arg string) bool { return strings.HasPrefix(arg, "-") }

func hasAnyPrefix(s string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(s, prefix) })
}

func all[T any](items []T, ok func(T) bool) bool {
	return !slices.ContainsFunc(items, func(item T) bool { return !ok(item) })
}
