package binlog

import (
	"bytes"
	"testing"
)

func TestSpoolIsCutInItsFile(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	s := Spool{Budget: new(Budget)}
	event := func(i int) Event { return Event{Type: Type(i), Body: bytes.Repeat([]byte{byte(i)}, 1<<20)} }
	add := func(from, to int) {
		for i := from; i < to; i++ {
			if err := s.Add(event(i)); err != nil || s.Budget.used > spoolBytes {
				t.Fatalf("%d bytes in memory, error %v", s.Budget.used, err)
			}
		}
	}
	add(0, 3)
	mark := s.Size()
	add(100, 120)
	s.Cut(mark)
	add(3, 15)
	for i := range 16 {
		e, ok, err := s.Next()
		if err != nil || ok != (i < 15) || ok && (e.Type != Type(i) || !bytes.Equal(e.Body, event(i).Body)) {
			t.Fatalf("event %d: type %d, %v, %v", i, e.Type, ok, err)
		}
	}
	if s.Close(); s.Budget.used != 0 {
		t.Errorf("%d bytes are left", s.Budget.used)
	}
}
