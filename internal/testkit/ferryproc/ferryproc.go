// Package ferryproc runs real `ferry serve` processes on loopback, for the benchmark and the chaos run.
package ferryproc

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/ferryhook/ferry/internal/testkit/port"
)

// Not the default transport, whose connections every httptest server cuts when it closes.
var client = &http.Client{Transport: &http.Transport{}}

// APIKey is the admin key of every process.
const APIKey = "local-admin-key-0123456789abcdef"

const secretKey = "MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3ODlhYmNkZWY="

// Build compiles the binary into dir. It must be called from inside the module.
func Build(ctx context.Context, dir string) (binary string, err error) {
	binary = filepath.Join(dir, "ferry")
	if output, err := exec.CommandContext(ctx, "go", "build", "-o", binary, "github.com/ferryhook/ferry/cmd/ferry").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build ferry: %w: %s", err, output)
	}
	return binary, nil
}

// Process is a running server.
type Process struct {
	*os.Process
	URL string
	// Exited is closed when it has ended.
	Exited chan struct{}
	// State is set by then.
	State *os.ProcessState
}

// StatusError is an answer of the API other than 2xx.
type StatusError struct {
	Code int
	text string
}

func (e *StatusError) Error() string { return e.text }

// Start runs a server that may call loopback and has default settings but for env,
// and waits until it is ready. It is killed when ctx ends.
func Start(ctx context.Context, binary, databaseURL string, log io.Writer, env ...string) (*Process, error) {
	reserved, err := port.Reserve()
	if err != nil {
		return nil, err
	}
	address := fmt.Sprint("127.0.0.1:", reserved)

	command := exec.CommandContext(ctx, binary, "serve")
	command.Env = append([]string{"FERRY_DATABASE_URL=" + databaseURL, "FERRY_API_KEY=" + APIKey, "FERRY_SECRET_KEY=" + secretKey,
		"FERRY_LISTEN=" + address, "FERRY_ALLOW_NETWORKS=127.0.0.0/8"}, env...)
	command.Stdout, command.Stderr = log, log
	if err := command.Start(); err != nil {
		return nil, err
	}
	p := &Process{Process: command.Process, URL: "http://" + address, Exited: make(chan struct{})}
	go func() {
		_ = command.Wait()
		p.State = command.ProcessState
		close(p.Exited)
	}()
	for deadline := time.After(time.Minute); p.Call(ctx, http.MethodGet, "/readyz", nil, nil) != nil; {
		select {
		case <-p.Exited:
			return nil, fmt.Errorf("ferry ended before it was ready: %s", command.ProcessState)
		case <-deadline:
			return nil, errors.Join(errors.New("ferry was not ready in time, and was killed"), p.Kill())
		case <-time.After(20 * time.Millisecond):
		}
	}
	return p, nil
}

// Stop asks the process to drain, and waits for it to end.
func (p *Process) Stop() {
	_ = p.Signal(syscall.SIGTERM) // fails only if it has ended already
	<-p.Exited
}

// Call makes an API request as the admin. body and answer may be nil.
func (p *Process) Call(ctx context.Context, method, path string, body, answer any) (err error) {
	var text []byte
	if body != nil {
		if text, err = json.Marshal(body); err != nil {
			return err
		}
	}
	if text, err = p.do(ctx, method, path, text); err != nil || answer == nil {
		return err
	}
	return json.Unmarshal(text, answer)
}

// Lanes reads from the metrics how many lanes the process runs.
func (p *Process) Lanes(ctx context.Context) (lanes int, err error) {
	metrics, err := p.do(ctx, http.MethodGet, "/metrics", nil)
	if err != nil {
		return 0, err
	}
	_, value, _ := strings.Cut(string(metrics), "\nferry_lanes ")
	_, err = fmt.Sscan(value, &lanes)
	return lanes, err
}

func (p *Process) do(ctx context.Context, method, path string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, p.URL+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+APIKey)
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode/100 != 2 {
		err = &StatusError{response.StatusCode, fmt.Sprintf("%s %s: %s: %s", method, path, response.Status, answer)}
	}
	return answer, err
}
