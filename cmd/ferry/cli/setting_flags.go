package cli

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ferryhook/ferry/internal/setting"
	"github.com/ferryhook/ferry/store"
)

// SettingFlags gives each command that is tagged `settings:""` a flag for every setting of an endpoint.
// The tag's value names the settings to leave out, as in `settings:"url,oauth2"`. settingsPatch reads the flags.
func SettingFlags() kong.Option {
	return kong.PostBuild(func(k *kong.Kong) error {
		return kong.Visit(k.Model, func(visited kong.Visitable, next kong.Next) error {
			if node, ok := visited.(*kong.Node); ok && node.Tag.Has("settings") {
				flags, err := flagsOf(settingsOf(node))
				node.Flags = append(node.Flags, flags...)
				return err
			}
			return next(nil)
		})
	})
}

func settingsOf(command *kong.Node) []setting.Setting {
	return setting.Except(strings.Split(command.Tag.Get("settings"), ",")...)
}

// flagsOf has kong read a struct that is made here, with a field for each setting.
func flagsOf(settings []setting.Setting) ([]*kong.Flag, error) {
	fields := make([]reflect.StructField, len(settings))
	for i, s := range settings {
		fields[i] = flagField(s)
		fields[i].Name = fmt.Sprint("Setting", i)
	}
	parser, err := kong.New(reflect.New(reflect.StructOf(fields)).Interface(), kong.NoDefaultHelp())
	if err != nil {
		return nil, err
	}
	return parser.Model.Flags, nil
}

// flagKinds gives each kind of setting its flag's type, placeholder, and further tags.
var flagKinds = map[setting.Kind]struct {
	value             any
	placeholder, tags string
}{
	setting.Text:     {new(string), "TEXT", ""},
	setting.Duration: {new(store.Duration), "DURATION", ""},
	setting.Integer:  {new(int64), "N", ""},
	setting.Number:   {new(float64), "N", ""},
	setting.Bool:     {new(bool), "", `negatable:""`},
	setting.List:     {[]string{}, "NAME", ""},
	setting.Headers:  {headers{}, "'NAME: VALUE'", ""},
	setting.Object:   {map[string]string{}, "KEY=VALUE", `mapsep:"none"`},
}

func flagField(s setting.Setting) reflect.StructField {
	kind, help := flagKinds[s.Kind], s.Tag.Get("doc")
	switch {
	case s.Is(setting.File):
		kind.value, kind.placeholder = fileText(""), "FILE"
	case s.Is(setting.AtFile):
		kind.value, kind.placeholder = new(Text), "TEXT|@FILE"
	case s.Kind == setting.Headers, s.Kind == setting.Object:
		help += " May be repeated."
	case s.Kind == setting.Text && len(s.Choices) > 0:
		kind.placeholder, kind.tags = strings.Join(s.Choices, "|"), fmt.Sprintf("enum:%q", s.Tag.Get("enum"))
	case len(s.Choices) > 0:
		help += " Any of " + strings.Join(s.Choices, ", ") + "."
	}
	tags := fmt.Sprintf(`name:%q help:%q placeholder:%q group:"Settings" %s`, flagName(s), help, kind.placeholder, kind.tags)
	return reflect.StructField{Type: reflect.TypeOf(kind.value), Tag: reflect.StructTag(strings.TrimSpace(tags))}
}

func flagName(s setting.Setting) string {
	return cmp.Or(s.Tag.Get("flag"), strings.NewReplacer(".", "-", "_", "-").Replace(s.Name))
}

type headers map[string]string

// Decode adds one header.
func (h *headers) Decode(ctx *kong.DecodeContext) error {
	var header string
	if err := ctx.Scan.PopValueInto("header", &header); err != nil {
		return err
	}
	end := strings.IndexAny(header, ":=")
	if end < 1 {
		return errors.New("write it as 'Name: value'")
	}
	if *h == nil {
		*h = headers{}
	}
	name := strings.TrimSpace(header[:end])
	if _, given := (*h)[name]; given {
		return fmt.Errorf("%s is given twice; join its values with a comma", name)
	}
	(*h)[name] = strings.TrimSpace(header[end+1:])
	return nil
}
