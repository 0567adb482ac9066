package dashboard

import (
	"regexp"
	"strings"
)

// refusedLogin is how Doris, MySQL and PostgreSQL answer a wrong password, and not a missing privilege.
var refusedLogin = regexp.MustCompile(`Access denied for user \S+ \(using password: |password authentication failed`)

// adviseOnLogin tells how to give a job the new password of the side that refuses it.
func (l *Line) adviseOnLogin() {
	if l.Error == nil {
		return
	}
	at := refusedLogin.FindStringIndex(l.Error.Message)
	if at == nil {
		return
	}
	side := "source"
	if hop := l.Error.Message[:at[0]]; strings.Contains(hop, "target FE ") || strings.Contains(hop, "target BE ") {
		side = "target"
	}
	l.advise("if the password has changed, takes the new one from DORISYNC_"+strings.ToUpper(side)+"_PASSWORD", "update", "--new-"+side+"-password")
}
