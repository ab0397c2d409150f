package svix

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/exactjson"
	"github.com/ferryhook/ferry/store"
)

type schemasByVersion = map[string]json.RawMessage

type eventTypeIn struct {
	Name         string                     `json:"name"`
	Description  *string                    `json:"description"`
	Archived     *bool                      `json:"archived"`
	Deprecated   *bool                      `json:"deprecated"`
	Schemas      optional[schemasByVersion] `json:"schemas"`
	GroupName    optional[string]           `json:"groupName"`
	FeatureFlag  string                     `json:"featureFlag"`
	FeatureFlags []string                   `json:"featureFlags"`
}

// eventTypeDescription is the part of an event type that a dry run of an import shows too.
type eventTypeDescription struct {
	Name        string           `json:"name"`
	Description string           `json:"description"`
	Deprecated  bool             `json:"deprecated"`
	Schemas     schemasByVersion `json:"schemas"`
	GroupName   *string          `json:"groupName"`
}

type eventTypeOut struct {
	eventTypeDescription
	Archived  bool      `json:"archived"`
	CreatedAt time.Time `json:"createdAt"`
	UpdatedAt time.Time `json:"updatedAt"`
}

// extras is what an event type keeps in its metadata, as "svix". Its schema is that of the latest version.
type extras struct {
	GroupName string           `json:"groupName,omitempty"`
	Version   string           `json:"version,omitempty"`
	Earlier   schemasByVersion `json:"earlierSchemas,omitempty"`
}

func extrasOf(t store.EventType) extras {
	var metadata struct{ Svix extras }
	_ = json.Unmarshal(t.Metadata, &metadata) // the metadata may be anyone's
	return metadata.Svix
}

func showEventType(t store.EventType) eventTypeOut {
	more := extrasOf(t)
	out := eventTypeOut{eventTypeDescription{t.Name, t.Description, t.Deprecated, nil, orNull(more.GroupName)}, t.Archived, t.CreatedAt, t.UpdatedAt}
	if t.Schema != nil {
		out.Schemas = schemasByVersion{}
		maps.Copy(out.Schemas, more.Earlier)
		out.Schemas[cmp.Or(more.Version, "1")] = t.Schema
	}
	return out
}

func examplesOf(schema json.RawMessage) []json.RawMessage {
	var document struct{ Examples []json.RawMessage }
	_ = json.Unmarshal(schema, &document) // then it has none
	return document.Examples
}

// exampleIsFromSchema is false for an example that was given on its own, through Ferry's API.
func exampleIsFromSchema(t store.EventType) bool {
	return slices.ContainsFunc(examplesOf(t.Schema), func(example json.RawMessage) bool { return bytes.Equal(example, t.Example) })
}

// over makes the input for a change to current. With whole, what is left out is cleared.
func (in eventTypeIn) over(current store.EventType, whole bool) (admin.EventTypeInput, error) {
	input := admin.EventTypeInput{Description: in.Description, Archived: in.Archived, Deprecated: in.Deprecated}
	if in.FeatureFlag != "" || len(in.FeatureFlags) > 0 {
		return input, unsupported("featureFlags", "every portal shows every event type, unless it is archived")
	}
	if whole {
		if input.Archived, input.Deprecated = cmp.Or(in.Archived, new(false)), cmp.Or(in.Deprecated, new(false)); in.Description == nil {
			return input, admin.Invalid("description", "is required")
		}
	}
	more := extrasOf(current)
	if in.GroupName.given || whole {
		more.GroupName = in.GroupName.value
	}
	if in.Schemas.given || whole {
		input.Schema, more.Version, more.Earlier = latestOf(in.Schemas.value)
		if examples := examplesOf(input.Schema); len(examples) > 0 {
			input.Example = examples[0]
		} else if exampleIsFromSchema(current) {
			input.Example = json.RawMessage("null")
		}
		// Svix enforces no schema. One that an operator has chosen to enforce stays so when it is replaced.
		if current.Schema == nil && string(input.Schema) != "null" {
			input.Enforce = new(false)
		}
	}
	var metadata map[string]any
	_ = exactjson.Unmarshal(current.Metadata, &metadata) // only nil is no object
	if delete(metadata, "svix"); more.GroupName != "" || more.Version != "" || len(more.Earlier) > 0 {
		metadata = maps.Collect(maps.All(metadata))
		metadata["svix"] = more
	}
	var err error
	input.Metadata, err = exactjson.Marshal(metadata)
	return input, err
}

// latestOf compares versions as numbers. The usual one, 1, is given as empty.
func latestOf(schemas schemasByVersion) (schema json.RawMessage, version string, earlier schemasByVersion) {
	if len(schemas) == 0 {
		return json.RawMessage("null"), "", nil
	}
	version = slices.MaxFunc(slices.Collect(maps.Keys(schemas)), func(a, b string) int { return cmp.Or(len(a)-len(b), cmp.Compare(a, b)) })
	schema, earlier = schemas[version], maps.Clone(schemas)
	if delete(earlier, version); version == "1" {
		version = ""
	}
	return schema, version, earlier
}

// saveEventType refuses the change if allow does.
func (c *call) saveEventType(whole bool, allow func(current store.EventType, exists bool) error) (any, error) {
	in, err := decode[eventTypeIn](c)
	if err != nil {
		return nil, err
	}
	t, err := c.admin.ReviseEventType(c, c.caller, cmp.Or(c.path("name"), in.Name), func(current store.EventType, exists bool) (admin.EventTypeInput, error) {
		input, err := in.over(current, whole)
		return input, cmp.Or(allow(current, exists), err)
	})
	return showEventType(t), err
}

// createEventType also brings back one that is archived.
func createEventType(c *call) (any, error) {
	return c.saveEventType(true, func(current store.EventType, exists bool) error {
		if exists && !current.Archived {
			return admin.EventTypeExists(current.Name)
		}
		return nil
	})
}

func putEventType(c *call) (any, error) {
	return c.saveEventType(true, func(_ store.EventType, exists bool) error {
		if c.status = http.StatusOK; !exists {
			c.status = http.StatusCreated
		}
		return nil
	})
}

func patchEventType(c *call) (any, error) {
	return c.saveEventType(false, func(_ store.EventType, exists bool) error {
		if !exists {
			return store.NotFoundError("event type")
		}
		return nil
	})
}

func getEventType(c *call) (any, error) {
	t, err := c.admin.EventType(c, c.caller, c.path("name"))
	return showEventType(t), err
}

func deleteEventType(c *call) (_ any, err error) {
	if expunge := c.flag("expunge", false); c.badQuery != nil {
		return nil, c.badQuery
	} else if expunge {
		return nil, c.admin.DeleteEventType(c, c.caller, c.path("name"))
	}
	_, err = c.admin.PatchEventType(c, c.caller, admin.EventTypeInput{Name: c.path("name"), Archived: new(true)})
	return nil, err
}

func listEventTypes(c *call) (any, error) {
	filter := store.EventTypeFilter{IncludeArchived: c.flag("include_archived", false), Brief: !c.flag("with_content", false)}
	w, err := c.window(ascending)
	if err != nil {
		return nil, err
	}
	filter.Descending = !w.Ascending
	page, err := c.admin.EventTypes(c, c.caller, filter, store.Paging{Limit: w.Limit, Cursor: w.From})
	slice := store.Slice[store.EventType]{Items: page.Data, More: page.NextCursor != nil}
	if n := len(page.Data); n > 0 {
		slice.First, slice.Last = page.Data[0].Name, page.Data[n-1].Name
	}
	return listOf(c, slice, showEventType), err
}
