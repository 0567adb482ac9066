// Package conformance holds the test that the stand-in FE answers as a real Doris FE does.
// Its cases are in testdata, with the real FE's answers. See docs/conformance.md.
package conformance
