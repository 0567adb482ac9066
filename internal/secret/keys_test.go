package secret_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/dorisync/dorisync/internal/secret"
)

func keys(t *testing.T, list string) secret.Keys {
	t.Helper()
	parsed, err := secret.ParseKeys(list)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestWhatIsSealedOpensOnlyWholeAndForItsOwner(t *testing.T) {
	a, b := strings.Repeat("a", 32), strings.Repeat("b", 32)
	const plain = "p\x00\xff"
	sealed, err := keys(t, a+"\r\n"+b).Seal([]byte(plain), "me")
	if again, _ := keys(t, a).Seal([]byte(plain), "me"); err != nil || again == sealed {
		t.Fatalf("got %s twice, %v", sealed, err)
	}
	for _, list := range []string{a, b + "," + a, "none " + a} {
		if got, err := keys(t, list).Open(sealed, "me"); string(got) != plain {
			t.Errorf("%s: got %q, %v", list, got, err)
		}
	}
	for _, others := range []secret.Keys{nil, keys(t, b), keys(t, "none")} {
		if _, err := others.Open(sealed, "me"); !errors.Is(err, secret.ErrKey) {
			t.Errorf("%v: got %v", others.IDs(), err)
		}
	}
	if _, err := keys(t, a).Open(sealed, "you"); err == nil {
		t.Error("it opens for another owner")
	}
	for i := range len(sealed) {
		for _, damaged := range []secret.Sealed{sealed[:i], sealed[:i] + sealed[i+1:]} {
			if _, err := keys(t, a).Open(damaged, "me"); err == nil {
				t.Errorf("%s opens", damaged)
			}
		}
	}
}

func TestAWeakKeyIsRefusedUnquoted(t *testing.T) {
	for _, list := range []string{"", " ,\n", "HIDDEN", strings.Repeat("a", 32) + " none"} {
		if _, err := secret.ParseKeys(list); err == nil || strings.Contains(err.Error(), "HIDDEN") {
			t.Errorf("%q: got %v", list, err)
		}
	}
}
