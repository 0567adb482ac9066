package cli

import (
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/dorisync/dorisync/internal/job"
)

// A gauge draws a bar, and estimates the time left from the pace since it first saw the work.
type gauge struct {
	since       time.Time
	first, last int64
}

func (g *gauge) draw(done, total int64, now time.Time) string {
	const width = 20
	if g.since.IsZero() || done < g.last { // other work has begun
		g.since, g.first = now, done
	}
	overdue := done >= total // the work is not over, so its total was an estimate, or its last step is under way
	g.last, total = done, max(total, done+1)
	filled := int(done * width / total)
	bar := fmt.Sprintf("[%s%s] %d%%", strings.Repeat("#", filled), strings.Repeat("-", width-filled), done*100/total)
	if done > g.first && !overdue {
		left := now.Sub(g.since).Seconds() * float64(total-done) / float64(done-g.first)
		bar += ", about " + seconds(new(math.Ceil(left))) + " left"
	}
	return bar
}

// drawCopy returns nothing for a job that is not copying. It counts rows where the source
// estimates them, and else tables.
func (g *gauge) drawCopy(s job.Status, now time.Time) string {
	if !s.Has(job.TableCopying, job.TableRepairing) {
		*g = gauge{}
		return ""
	}
	var rows, allRows, tables, allTables int64
	for _, t := range s.Tables {
		switch {
		case t.State == job.TableCopying || t.State == job.TableRepairing:
			rows, allRows, allTables = rows+t.CopiedRows, allRows+max(t.CopiedRows, t.EstimatedRows), allTables+1
		case s.Health == job.HealthCopying && (t.State == job.TableStreaming || t.State == job.TableCopied):
			rows, allRows, tables, allTables = rows+t.CopiedRows, allRows+t.CopiedRows, tables+1, allTables+1
		}
	}
	if allRows > 0 {
		return fmt.Sprintf("%s (%s rows)", g.draw(rows, allRows, now), humanize.Comma(rows))
	}
	return fmt.Sprintf("%s (%d of %d tables)", g.draw(tables, allTables, now), tables, allTables)
}

// A progressLine is written over at a terminal. A log gets a line now and then, if there is news.
type progressLine struct {
	out    io.Writer
	redraw bool
	text   string
	at     time.Time
}

func newProgressLine(out io.Writer) *progressLine {
	return &progressLine{out: out, redraw: canRedraw(out), at: time.Now()}
}

func (p *progressLine) show(text string) {
	const logEvery = 2 * time.Second
	switch {
	case text == p.text:
		return
	case p.redraw:
		fmt.Fprintf(p.out, "\r\x1b[K\x1b[?7l%s\x1b[?7h", text) // unwrapped, or \r would not find its start
	case time.Since(p.at) < logEvery:
		return
	default:
		fmt.Fprintln(p.out, text)
	}
	p.text, p.at = text, time.Now()
}

func (p *progressLine) clear() {
	if p.redraw {
		p.show("")
	}
}
