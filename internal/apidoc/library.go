package apidoc

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/ferryhook/ferry/internal/jsontree"
)

const (
	maxNamed, maxAddressBytes = 20_000, 2048
	// A step is about 32 bytes read or written. Many types can lead through one long chain or one large object.
	maxSteps, bytesPerStep = 20_000_000, 32
)

var errTooMuchWork = errors.New("following the references takes more work than the limit allows; import fewer types at once")

// library is the files of one import, and the types found in them so far.
type library struct {
	files []*file
	// An id that is not a whole URL is taken from the top folder, as GitHub's schemas need.
	byPath, byID map[string]*resource
	// byBaseName serves files that came without their folders. It has nil for a name that two share.
	byBaseName map[string]*resource
	types      map[string]Type

	marks, named, steps, written, compileWork int
}

func newLibrary(ctx context.Context, texts map[string]string) (*library, error) {
	size := 0
	for name, text := range texts {
		size += len(name) + len(text)
	}
	if size > MaxBytes || len(texts) > MaxFiles {
		return nil, fmt.Errorf("they are %d files of %d bytes, and the limit is %d files of %d MiB together", len(texts), size, MaxFiles, MaxBytes>>20)
	}
	lib := &library{byPath: map[string]*resource{}, byID: map[string]*resource{}, byBaseName: map[string]*resource{}, types: map[string]Type{}}
	room := MaxBytes
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		source, err := asJSON(name, texts[name], room)
		if room -= len(source); err == nil {
			err = cmp.Or(lib.addFile(name, source), ctx.Err())
		}
		if err != nil {
			return nil, fmt.Errorf("%.200s: %w", name, err)
		}
	}
	for _, f := range lib.files {
		lib.markTargets(f.root)
	}
	return lib, lib.spend(0)
}

func asJSON(name, text string, room int) ([]byte, error) {
	source := []byte(strings.TrimPrefix(text, "\uFEFF"))
	if syntax, malformed := errors.AsType[*json.SyntaxError](json.Unmarshal(source, new(struct{}))); !malformed {
		return source, nil
	} else if strings.EqualFold(path.Ext(name), ".json") {
		return nil, fmt.Errorf("it is not valid JSON at line %d: %w", 1+strings.Count(string(source[:syntax.Offset]), "\n"), syntax)
	}
	return yamlToJSON(source, room)
}

func countMarks(source []byte, marks string) (count int) {
	for _, mark := range []byte(marks) {
		count += bytes.Count(source, []byte{mark})
	}
	return count
}

func (lib *library) addFile(name string, source []byte) error {
	if lib.marks += countMarks(source, jsonMarks); lib.marks > maxJSONMarks {
		return fmt.Errorf("it takes the files above the limit of %d of the marks %s", maxJSONMarks, jsonMarks)
	}
	tree, err := jsontree.Parse(source)
	if err != nil {
		return err
	}
	f := &file{name: name, path: path.Clean("/" + strings.ReplaceAll(name, `\`, "/")), tree: tree, resources: map[jsontree.Value]*resource{}}
	if len(f.path) > maxAddressBytes {
		return fmt.Errorf("its name is above the limit of %d bytes", maxAddressBytes)
	}
	whole := &resource{id: &url.URL{Path: "/"}, anchors: map[string]place{}}
	whole.root = place{tree.Root, f, whole}
	if err := lib.index(whole.root); err != nil {
		return err
	}
	f.root = whole.root.child(tree.Root)
	lib.files, lib.byPath[f.path] = append(lib.files, f), f.root.within
	if _, taken := lib.byBaseName[path.Base(f.path)]; taken {
		lib.byBaseName[path.Base(f.path)] = nil
	} else {
		lib.byBaseName[path.Base(f.path)] = f.root.within
	}
	return nil
}

// index notes the ids and anchors at and below p.
func (lib *library) index(p place) error {
	id := p.text("$id")
	if id == "" && strings.Contains(p.text("$schema"), "draft-04") {
		id = p.text("id")
	}
	id, anchor, _ := strings.Cut(id, "#")
	if anchor = cmp.Or(p.text("$anchor", "$dynamicAnchor"), anchor); id != "" || anchor != "" {
		if lib.named++; lib.named > maxNamed {
			return fmt.Errorf("there are more than the limit of %d ids and anchors", maxNamed)
		}
	}
	if address, err := p.within.id.Parse(id); id != "" && err == nil && len(address.String()) <= maxAddressBytes {
		p.within = &resource{id: address, anchors: map[string]place{}}
		p.within.root, p.file.resources[p.Value] = p, p.within
		lib.byID[address.String()] = cmp.Or(lib.byID[address.String()], p.within)
	}
	if anchor != "" {
		p.within.anchors[anchor] = p
	}
	for _, member := range p.members() {
		if member.Kind >= jsontree.Array {
			if err := lib.index(member); err != nil {
				return err
			}
		}
	}
	return nil
}

// markTargets notes which other files p refers to. A reference that leads nowhere matters only once a type needs it.
func (lib *library) markTargets(p place) {
	if ref := p.text("$ref"); ref != "" && ref[0] != '#' {
		if target, err := lib.resolve(p, ref); err == nil && target.file != p.file {
			target.file.referredTo = true
		}
	}
	for _, member := range p.members() {
		lib.markTargets(member)
	}
}

func (lib *library) spend(bytes int) error {
	if lib.steps += 1 + bytes/bytesPerStep; lib.steps > maxSteps {
		return errTooMuchWork
	}
	return nil
}

// resolve finds what a reference in from leads to.
func (lib *library) resolve(from place, ref string) (place, error) {
	if err := lib.spend(4*len(ref) + len(from.within.id.Path) + len(from.file.path)); err != nil {
		return place{}, err
	}
	address, fragment, _ := strings.Cut(ref, "#")
	within := from.within
	if address != "" {
		if within = lib.locate(from, address); within == nil {
			return place{}, fmt.Errorf("%.200s refers to %.200q, which is not among the files given", from.file.name, address)
		}
	}
	if plain, err := url.PathUnescape(fragment); err == nil {
		fragment = plain
	}
	target, found := within.anchors[fragment]
	if fragment == "" {
		target, found = within.root, true
	} else if fragment[0] == '/' {
		target, found = within.root.at(fragment)
	}
	if !found {
		return place{}, fmt.Errorf("%.200s refers to %.200q, where there is nothing", from.file.name, ref)
	}
	return target, nil
}

func (lib *library) locate(from place, address string) *resource {
	ref, err := url.Parse(address)
	if err != nil {
		return nil
	}
	byID := lib.byID[from.within.id.ResolveReference(ref).String()]
	if ref.Scheme != "" || ref.Host != "" || byID != nil && from.within.id.IsAbs() {
		return byID
	}
	return cmp.Or(lib.byPath[path.Join(path.Dir(from.file.path), ref.Path)], byID, lib.byBaseName[path.Base(ref.Path)])
}
