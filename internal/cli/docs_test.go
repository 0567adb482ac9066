package cli

import (
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const repository = "../.."

// A page is the README or a file of docs/.
type page struct{ path, text string }

// A block is a fenced shell script, with the comments above it:
//
//	<!-- not run: REASON -->
//	<!-- before: COMMAND -->    set-up that the reader needs no telling of
type block struct {
	notRun bool
	lines  []string // continued lines are joined
}

var (
	fenced       = regexp.MustCompile("(?ms)((?:^<!--[^\n]*-->\n)*)^```(\\w*)\n(.*?)^```$")
	notRunMark   = regexp.MustCompile(`<!-- not run: \S.* -->`)
	beforeMark   = regexp.MustCompile(`<!-- before: (.*) -->`)
	logicalLine  = regexp.MustCompile(`(?m)^[^#\s](?:\\\n|'[^']*'| #.*|[^\n])*`)
	forBuilders  = regexp.MustCompile(`^(\w+=\S* )*(go|make) `)
	shownCommand = regexp.MustCompile("(?m)(?:^|[ /(`])dorisync ([a-z][a-z-]*)( [a-z][a-z-]*)?((?:\\\\\n|[^\n`|;&#])*)")
)

func readText(t *testing.T, path string) string {
	text, err := os.ReadFile(filepath.Join(repository, path))
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func manual(t *testing.T) (pages []page) {
	paths, _ := fs.Glob(os.DirFS(repository), "docs/*.md") // the pattern is sound
	for _, path := range append(paths, "README.md") {
		pages = append(pages, page{path, readText(t, path)})
	}
	return pages
}

func (p page) blocks() (blocks []block) {
	for _, match := range fenced.FindAllStringSubmatch(p.text, -1) {
		if strings.HasPrefix(match[3], "# jobs.yaml\n") { // which the reader saves
			blocks = append(blocks, block{lines: []string{"cat > jobs.yaml <<'END'\n" + match[3] + "END"}})
		}
		if match[2] != "sh" {
			continue
		}
		b := block{notRun: notRunMark.MatchString(match[1])}
		for _, before := range beforeMark.FindAllStringSubmatch(match[1], -1) {
			b.lines = append(b.lines, before[1])
		}
		b.lines = append(b.lines, logicalLine.FindAllString(match[3], -1)...)
		blocks = append(blocks, b)
	}
	return blocks
}

// prose is the page without its fenced blocks.
func (p page) prose() string { return fenced.ReplaceAllString(p.text, "") }

// code is what the page shows to be typed: scripts, transcripts after their prompt, and spans.
func (p page) code() (code []string) {
	for _, b := range p.blocks() {
		code = append(code, b.lines...)
	}
	code = append(code, regexp.MustCompile(`(?m)^\$ .*`).FindAllString(p.text, -1)...)
	return append(code, regexp.MustCompile("`(dorisync|make) [^`]+`").FindAllString(p.prose(), -1)...)
}

func (p page) anchors() (anchors []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(p.prose(), -1) {
		kept := regexp.MustCompile(`[^\pL\d _-]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(kept, " ", "-"))
	}
	return anchors
}

func TestDocsLinksLeadSomewhere(t *testing.T) {
	pages, linked := manual(t), map[string]bool{"README.md": true}
	for _, p := range pages {
		for _, link := range regexp.MustCompile(`\]\(([^)#:]*)(?:#([^)]*))?\)`).FindAllStringSubmatch(p.prose(), -1) {
			path, anchor := filepath.ToSlash(filepath.Join(filepath.Dir(p.path), link[1])), link[2]
			if link[1] == "" {
				path = p.path
			}
			linked[path] = linked[path] || path != p.path
			if _, err := os.Stat(filepath.Join(repository, path)); err != nil {
				t.Errorf("%s links to %s, which does not exist", p.path, path)
			} else if anchor != "" && !slices.Contains(page{path, readText(t, path)}.anchors(), anchor) {
				t.Errorf("%s links to #%s, which %s lacks", p.path, anchor, path)
			}
		}
	}
	for _, p := range pages {
		if !linked[p.path] {
			t.Errorf("no page links to %s", p.path)
		}
	}
}

func helpOf(words ...string) string {
	var out strings.Builder
	Main(append([]string{"help"}, words...), &out, &out)
	return out.String()
}

// This also covers the blocks that are not run.
func TestDocsShowOnlyCommandsAndFlagsThatExist(t *testing.T) {
	makefile, helps := readText(t, "Makefile"), map[string]string{}
	for _, p := range manual(t) {
		code := regexp.MustCompile(`(?m) # .*`).ReplaceAllString(strings.Join(p.code(), "\n"), "")
		for _, shown := range shownCommand.FindAllStringSubmatch(code, -1) {
			words := shown[1] + shown[2]
			if helps[words] == "" {
				helps[words] = helpOf(strings.Fields(words)...)
			}
			if strings.Contains(helps[words], "dorisync [command]") || shown[2] != "" && strings.Contains(helps[words], "Available Commands:") {
				t.Errorf("%s: there is no command 'dorisync %s'", p.path, words)
				continue
			}
			for _, flag := range regexp.MustCompile(` --[\w-]+`).FindAllString(shown[3], -1) {
				if !regexp.MustCompile(flag + `\s`).MatchString(helps[words]) {
					t.Errorf("%s: 'dorisync %s' has no flag%s", p.path, words, flag)
				}
			}
		}
		for _, target := range regexp.MustCompile("(?m)(?:^|`)make ([a-z-]+)").FindAllStringSubmatch(code, -1) {
			if !strings.Contains(makefile, "\n"+target[1]+":") {
				t.Errorf("%s: the Makefile has no target %s", p.path, target[1])
			}
		}
	}
}

// productText is the product's source, without its tests and its stand-ins.
func productText(t *testing.T) string {
	var all strings.Builder
	err := fs.WalkDir(os.DirFS(repository), "internal", func(path string, _ fs.DirEntry, err error) error {
		if path == "internal/sandbox" || path == "internal/scenario" {
			return fs.SkipDir
		} else if strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go") {
			all.WriteString(readText(t, path))
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	return all.String()
}

func TestDocsQuoteMessagesThatTheSourceHas(t *testing.T) {
	source := productText(t)
	_, tables, _ := strings.Cut(readText(t, "docs/troubleshooting.md"), "\n## Messages\n")
	rows := regexp.MustCompile(`(?m)^\| (.*?) \|`).FindAllStringSubmatch(tables, -1)
	if len(rows) == 0 {
		t.Fatal("the page has no messages")
	}
	for _, row := range rows {
		for _, message := range regexp.MustCompile("`([^`]+)`").FindAllStringSubmatch(row[1], -1) {
			// An ellipsis stands for a verb of a format, or for what is added between two literals.
			pattern := strings.ReplaceAll(regexp.QuoteMeta(message[1]), "…", `(%\S+|" ?\+.*\+ ?")`)
			if !regexp.MustCompile(pattern).MatchString(source) {
				t.Errorf("no message says %q", message[1])
			}
		}
	}
}
