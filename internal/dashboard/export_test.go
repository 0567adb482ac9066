package dashboard

// LineOf lets the tests judge the statuses that they make up.
var LineOf = lineOf

func Command(verb string, operands ...string) string {
	var l Line
	l.add("", verb, nil, operands...)
	return l.Steps[0].Command
}

func RemediedMessages() (all []string) {
	for _, r := range remedies {
		all = append(all, r.message)
	}
	return append(all, lacksKey)
}
