package cli

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/url"
	"strings"
	"time"

	"github.com/ferryhook/ferry/admin"
	"github.com/ferryhook/ferry/internal/exactjson"
	"github.com/ferryhook/ferry/internal/export"
	"github.com/ferryhook/ferry/internal/printable"
	"github.com/ferryhook/ferry/store"
)

// Paging is the flags of a list.
type Paging struct {
	Limit  uint   `short:"n" default:"50" help:"How many to list; 0 for all."`
	Cursor string `help:"Go on from where an earlier list ended."`
}

// page is part of a list. That of a search for events may end early, and then says how far back it has looked.
type page[T any] struct {
	store.Page[T]
	SearchedBackTo *time.Time `json:"searched_back_to,omitempty"`
}

// getPage takes a path that has a query string.
func getPage[T any](ctx context.Context, c *Client, path string, size uint, cursor string) (page[T], error) {
	return decode[page[T]](c.call(ctx, "GET "+path+"&"+url.Values{"limit": {fmt.Sprint(size)}, "cursor": {cursor}}.Encode(), nil))
}

// gather follows cursors until it has what paging asks for. Unless that is all, a search that
// has something to show does not look further back.
func gather[T any](ctx context.Context, c *Client, paging Paging, path string) (all page[T], _ error) {
	defer c.endProgress()
	all.Data, all.NextCursor = []T{}, &paging.Cursor
	for all.NextCursor != nil {
		size, have := uint(admin.MaxLimit), uint(len(all.Data))
		if paging.Limit > 0 {
			if size = min(size, paging.Limit-have); size == 0 || have > 0 && all.SearchedBackTo != nil {
				break
			}
		}
		next, err := getPage[T](ctx, c, path, size, *all.NextCursor)
		if err != nil {
			return all, err
		}
		next.Data = append(all.Data, next.Data...)
		if all = next; all.SearchedBackTo != nil {
			c.progress(-1, fmt.Sprintf("%d found; looked back to %s", len(all.Data), all.SearchedBackTo.Format(time.RFC3339)))
		}
	}
	return all, nil
}

// list prints the given columns of a list.
func (c *Client) list(ctx context.Context, paging Paging, path string, columns ...string) error {
	found, err := gather[json.RawMessage](ctx, c, paging, path)
	if err != nil {
		return err
	}
	return c.showPage(found, columns...)
}

func (c *Client) showPage(found page[json.RawMessage], columns ...string) error {
	if c.JSON {
		return c.show(exactjson.Marshal(found))
	}
	err := c.table(found.Data, columns...)
	if found.SearchedBackTo != nil {
		c.note("Looked back to %s. For older ones, give --limit 0 or --cursor %s", found.SearchedBackTo.Format(time.RFC3339), *found.NextCursor)
	} else if found.NextCursor != nil {
		c.note("There are more: raise --limit, or give --cursor %s", *found.NextCursor)
	}
	return err
}

// ExportFormat is the flag of an export.
type ExportFormat struct {
	Format export.Format `enum:"csv,jsonl" default:"csv" help:"csv or jsonl."`
}

// exportList reads a list page by page, so that it rides out a restart of the server.
func exportList[T any](ctx context.Context, c *Client, chosen ExportFormat, path string, pageSize uint, columns []export.Column[T]) error {
	if c.api.Patience = outagePatience; c.JSON {
		chosen.Format = export.JSONLines
	}
	defer c.endProgress()
	write := printableWriter(c.console.Out, chosen.Format, columns)
	for cursor, written := new(""), 0; cursor != nil; {
		next, err := getPage[T](ctx, c, path, pageSize, *cursor)
		if err == nil {
			err = write(next.Data)
		}
		if err != nil {
			return err
		}
		if cursor, written = next.NextCursor, written+len(next.Data); !isTerminal(c.console.Out) {
			c.progress(-1, fmt.Sprint(written, " written"))
		}
	}
	return nil
}

// printableWriter escapes control characters, which a tenant can put in an error. JSON keeps its value.
func printableWriter[T any](out io.Writer, format export.Format, columns []export.Column[T]) func(records []T) error {
	var buffer bytes.Buffer
	file := export.NewWriter(&buffer, format, columns)
	return func(records []T) error {
		if err := cmp.Or(file.Write(records...), file.Flush()); err != nil {
			return err
		}
		var safe bytes.Buffer
		for line := range bytes.Lines(buffer.Bytes()) {
			if format == export.CSV {
				fmt.Fprintln(&safe, printable.Line(strings.TrimSuffix(string(line), "\n")))
			} else {
				fmt.Fprintln(&safe, printable.JSON(line))
			}
		}
		buffer.Reset()
		_, err := safe.WriteTo(out)
		return err
	}
}
