package operator

import (
	"encoding/json"
	"os"
	"sync"
	"sync/atomic"
)

// Phase ends, and is reported to the harness, when every object has been marked for it.
type Phase struct {
	name     string
	tally    *Tally
	marked   []atomic.Bool
	count    atomic.Int64
	checksum atomic.Int64
}

// Tally counts an operator's progress, as bench/operators/protocol.ts describes.
type Tally struct {
	Reconciles   atomic.Int64
	Synced, Done Phase
	reports      *json.Encoder
	mutex        sync.Mutex
	latencies    []int64
}

func newTally(objects int) *Tally {
	t := &Tally{reports: json.NewEncoder(os.NewFile(3, "reports"))}
	t.Synced = Phase{name: "synced", tally: t, marked: make([]atomic.Bool, objects)}
	t.Done = Phase{name: "done", tally: t, marked: make([]atomic.Bool, objects)}
	return t
}

func (t *Tally) Latency(microseconds int64) {
	t.mutex.Lock()
	defer t.mutex.Unlock()
	t.latencies = append(t.latencies, microseconds)
}

func (p *Phase) Mark(index int, digest int) {
	if p.marked[index].Swap(true) {
		return
	}
	p.checksum.Add(int64(digest))
	if int(p.count.Add(1)) < len(p.marked) {
		return
	}
	t := p.tally
	t.mutex.Lock()
	defer t.mutex.Unlock()
	Must(t.reports.Encode(map[string]any{
		"phase": p.name, "reconciles": t.Reconciles.Load(), "checksum": p.checksum.Load(), "latencies": t.latencies,
	}))
}
