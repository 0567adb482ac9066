package api

import "time"

// durationOr reads an option that may be zero. An empty text gives the fallback.
func durationOr(key, text string, fallback time.Duration) (time.Duration, error) {
	if text == "" {
		return fallback, nil
	}
	d, err := time.ParseDuration(text)
	if err != nil {
		return 0, invalidDuration(key, text)
	}
	return d, nil
}

// duration reads an option that has to be positive. An empty text gives zero, for its default.
func duration(key, text string) (time.Duration, error) {
	d, err := durationOr(key, text, 0)
	if text != "" && d <= 0 {
		return 0, invalidDuration(key, text)
	}
	return d, err
}

func invalidDuration(key, text string) error {
	return invalid(`%s is invalid: %q; write it like "5s", "2m" or, for a day, "24h"`, key, text)
}
