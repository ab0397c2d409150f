package main

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

// peakMemory is the most that the process has had resident.
func (n *node) peakMemory() string {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", n.Pid))
	if err != nil {
		return "-"
	}
	kib := must(strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+)`).FindSubmatch(status)[1])))
	return fmt.Sprintf("%d MiB", kib>>10)
}

// processorTime is what the process and all of Postgres's have used so far, by process id.
func (n *node) processorTime() map[int]time.Duration {
	pids := must(pgx.CollectRows(must(n.db.Query(n.ctx, `SELECT pid FROM pg_stat_activity`)), pgx.RowTo[int]))
	used := map[int]time.Duration{}
	for _, pid := range append(pids, n.Pid) {
		if stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid)); err == nil {
			_, afterName, _ := strings.Cut(string(stat), ") ")
			fields := strings.Fields(afterName)
			used[pid] = time.Duration(must(strconv.Atoi(fields[11]))+must(strconv.Atoi(fields[12]))) * 10 * time.Millisecond
		}
	}
	return used
}

// awaitQuiet lets what the last measurement left in the background finish, such as a peer's log writing.
func awaitQuiet() {
	const window, ticksInWindow = 500 * time.Millisecond, 50
	busyTicks := func() (ticks int) {
		var user, nice, system int
		stat, _ := os.ReadFile("/proc/stat")
		_, _ = fmt.Sscanf(string(stat), "cpu %d %d %d", &user, &nice, &system) // all zero without /proc
		return user + nice + system
	}
	for range 60 {
		before := busyTicks()
		if time.Sleep(window); busyTicks()-before < ticksInWindow/5 {
			return
		}
	}
}

// idleUse is the share of one core that Ferry and Postgres use with nothing to do.
func (n *node) idleUse() string {
	const window = 20 * time.Second
	n.pause(5 * time.Second)
	before, total := n.processorTime(), time.Duration(0)
	n.pause(window)
	for pid, used := range n.processorTime() {
		total += used - before[pid]
	}
	return percent(total.Seconds(), window.Seconds())
}
