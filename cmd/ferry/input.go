package main

import (
	"fmt"
	"maps"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ferryhook/ferry/store"
)

// trimVariables drops the spaces and carriage returns that files of variables leave around values.
func trimVariables() {
	for _, variable := range os.Environ() {
		if name, value, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "FERRY_") && value != strings.TrimSpace(value) {
			_ = os.Setenv(name, strings.TrimSpace(value)) // the name is valid, as it is set already
		}
	}
}

// tidyText has every flag and argument read without the white space around it, around a list's items
// or around a key and its value, and a choice in any capitals.
func tidyText(parser *kong.Kong) error {
	return kong.Visit(parser.Model, func(visited kong.Visitable, next kong.Next) error {
		if value, ok := visited.(*kong.Value); ok && !value.IsBool() {
			mapper, choices := value.Mapper, value.EnumSlice()
			value.Mapper = kong.MapperFunc(func(ctx *kong.DecodeContext, target reflect.Value) error {
				trimNext(ctx.Scan)
				err := mapper.Decode(ctx, target)
				tidy(target, choices)
				return err
			})
		}
		return next(nil)
	})
}

// trimNext trims a value before it is parsed as a number, a duration or an @file.
func trimNext(scanner *kong.Scanner) {
	next := scanner.Peek()
	if text, ok := next.Value.(string); ok && next.IsValue() && text != strings.TrimSpace(text) {
		scanner.Pop()
		scanner.PushTyped(strings.TrimSpace(text), kong.FlagValueToken) // still a value if it now starts with a dash
	}
}

func tidy(value reflect.Value, choices []string) {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.Slice:
		for _, item := range value.Seq2() {
			tidy(item, choices)
		}
	case reflect.Map:
		if members, ok := reflect.TypeAssert[map[string]string](value); ok {
			for _, key := range slices.Sorted(maps.Keys(members)) {
				text := members[key]
				delete(members, key)
				members[strings.TrimSpace(key)] = strings.TrimSpace(text)
			}
		}
	case reflect.String:
		text := strings.TrimSpace(value.String())
		if i := slices.IndexFunc(choices, func(choice string) bool { return strings.EqualFold(choice, text) }); i >= 0 {
			text = choices[i]
		}
		value.SetString(text)
	default:
	}
}

// decodeDuration reads a time.Duration flag as the settings are read, so that it takes days too.
func decodeDuration(ctx *kong.DecodeContext, target reflect.Value) error {
	var text string
	if err := ctx.Scan.PopValueInto("duration", &text); err != nil {
		return err
	}
	var duration store.Duration
	err := duration.UnmarshalText([]byte(text))
	target.SetInt(int64(duration))
	return err
}

// Kong exports no type for this error.
var numberAsFlag = regexp.MustCompile(`^unknown flag -\d`)

// usageMessage words an error in the arguments.
func usageMessage(err error) string {
	if numberAsFlag.MatchString(err.Error()) {
		return "an argument that starts with a dash is read as a flag; give the flags first, then put -- before it"
	}
	return err.Error()
}

// refuseBlanks fails a command that was given an empty flag, argument or variable. That is what a script
// passes when its own variable is unset, and taking it as absent would clear a setting or widen a key.
// One that is tagged `blank:"ok"` is exempt.
func refuseBlanks(command *kong.Context) error {
	var given []*kong.Flag
	for _, step := range command.Path {
		switch {
		case step.Flag != nil:
			given = append(given, step.Flag)
			if !step.Flag.Tag.Has("blank") && blank(step.Flag.Target) {
				return fmt.Errorf("--%s is empty: give it a value, or leave it out%s", step.Flag.Name, clearHint(command))
			}
		case step.Positional != nil && !step.Positional.Tag.Has("blank") && blank(step.Positional.Target):
			return fmt.Errorf("the argument <%s> is empty", step.Positional.Name)
		}
	}
	for _, flag := range command.Flags() {
		for _, name := range flag.Envs {
			if value, set := os.LookupEnv(name); set && value == "" && !flag.Tag.Has("blank") && !slices.Contains(given, flag) {
				return fmt.Errorf("%s is set and empty: give it a value, or unset it", name)
			}
		}
	}
	return nil
}

func clearHint(command *kong.Context) string {
	if slices.ContainsFunc(command.Flags(), func(flag *kong.Flag) bool { return flag.Name == "clear" }) {
		return "; only --clear removes a setting"
	}
	return ""
}

// blank reports whether a value, or any member of it, is only white space.
func blank(value reflect.Value) bool {
	switch value = reflect.Indirect(value); value.Kind() {
	case reflect.String:
		return strings.TrimSpace(value.String()) == ""
	case reflect.Slice, reflect.Map:
		for _, member := range value.Seq2() {
			if blank(member) {
				return true
			}
		}
		return value.Len() == 0
	default:
		return false
	}
}
