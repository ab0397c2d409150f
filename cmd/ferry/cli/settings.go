package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/setting"
)

// settingsPatch is the merge patch of the flags that SettingFlags gave the command, as far as they were used.
// It adds a null, which restores the default, for each setting to clear.
func settingsPatch(parsed *kong.Context, cleared []string) (admin.Patch, error) {
	settings, given := settingsOf(parsed.Selected()), admin.Patch{}
	for _, s := range settings {
		for _, step := range parsed.Path {
			if step.Flag != nil && step.Flag.Name == flagName(s) {
				s.Put(given, step.Flag.Target.Interface())
			}
		}
	}
	patch, err := decode[admin.Patch](json.Marshal(given))
	if err != nil {
		return nil, err
	}
	for _, path := range cleared {
		if err := clearSetting(patch, settings, path); err != nil {
			return nil, fail(ExitUsage, "--clear %s: %w", path, err)
		}
	}
	return patch, nil
}

// settingsChange is settingsPatch for a command that must change something.
func settingsChange(parsed *kong.Context, cleared []string) (admin.Patch, error) {
	patch, err := settingsPatch(parsed, cleared)
	if err == nil && len(patch) == 0 {
		return nil, fail(ExitUsage, "give a setting to change, or --clear")
	}
	return patch, err
}

// clearSetting takes a setting, a group, or one member of headers or metadata.
func clearSetting(patch map[string]any, settings []setting.Setting, path string) error {
	name, member, nested := strings.Cut(path, ".")
	name = apiName(name)
	var tops, members []string
	freeNames := false
	for _, s := range settings {
		tops = append(tops, s.Top())
		freeNames = freeNames || s.Name == name && (s.Kind == setting.Headers || s.Kind == setting.Object)
		if own, inGroup := strings.CutPrefix(s.Name, name+"."); inGroup {
			members = append(members, own)
		}
	}
	if !freeNames {
		member = apiName(member)
	}
	switch {
	case !slices.Contains(tops, name):
		return fmt.Errorf("choose from %s", strings.Join(slices.Compact(tops), ", "))
	case !nested:
	case !freeNames && len(members) == 0:
		return errors.New("it can only be cleared whole")
	case !freeNames && !slices.Contains(members, member):
		return fmt.Errorf("choose from %s", strings.Join(members, ", "))
	}
	return putNullAt(patch, name, member, nested)
}

// apiName spells a setting as the API does, whatever its capitals and dashes.
func apiName(typed string) string { return strings.ToLower(strings.ReplaceAll(typed, "-", "_")) }

// putNullAt clears a setting, or if nested one member of it.
func putNullAt(patch map[string]any, name, member string, nested bool) error {
	if !nested {
		return putNull(patch, name)
	}
	if _, given := patch[name]; !given {
		patch[name] = map[string]any{}
	}
	if group, kept := patch[name].(map[string]any); kept { // unless it is cleared whole already
		return putNull(group, member)
	}
	return nil
}

func putNull(object map[string]any, name string) error {
	if object[name] != nil {
		return errors.New("another flag changes it too")
	}
	object[name] = nil
	return nil
}
