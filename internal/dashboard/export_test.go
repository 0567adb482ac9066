package dashboard

// LineOf lets the browser tests judge the statuses that they make up.
var LineOf = lineOf
