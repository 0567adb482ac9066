package schema

import (
	"cmp"
	"encoding/hex"
	"math/big"
	"strings"
	"unicode/utf8"
)

// columnDef is a column as a statement declares it, before its table has had its say.
type columnDef struct {
	Column
	room    int64 // the argument of TEXT or BLOB
	null    bool  // NULL is spelled out
	notNull bool
	primary bool
	unique  bool
	checked bool
}

func (p *parser) columnDef() columnDef {
	var d columnDef
	name := p.name()
	if p.accept("SERIAL") {
		d.Type, d.Unsigned = BigInt, true
		d.serial()
	} else {
		p.columnType(&d)
	}
	d.Name = name
	for !p.atEnd() && !p.at(",", ")", "FIRST", "AFTER", "PARTITION BY", "REMOVE PARTITIONING") {
		if !p.typeAttribute(&d) && !p.valueAttribute(&d) && !p.constraintAttribute(&d) && !p.storageAttribute(&d) {
			p.unexpected()
		}
	}
	if d.Type == Timestamp && !p.explicitTimestamps && !d.null && !d.Generated {
		d.notNull = true
	}
	d.Nullable = !d.notNull
	return d
}

func (d *columnDef) serial() { d.AutoIncrement, d.notNull, d.unique = true, true, true }

func (p *parser) typeAttribute(d *columnDef) bool {
	switch {
	case p.accept("SIGNED"):
	case p.accept("BINARY"):
		d.Collation = "bin"
	case p.accept("UNSIGNED"):
		d.Unsigned = d.Type != Year
	case p.accept("ZEROFILL"):
		d.Unsigned, d.Zerofill = d.Type != Year, d.Type != Year
	case p.accept(charsetPhrases...):
		d.Charset = charsetNamed(p.setting())
	case p.accept("COLLATE"):
		d.Collation = p.setting()
		d.Charset = cmp.Or(d.Charset, charsetOf(d.Collation))
	case p.accept("ASCII"):
		d.Charset = latin1
	case p.accept("UNICODE"):
		d.Charset = "ucs2"
	case p.accept("BYTE"):
		d.Charset = binary
	default:
		return false
	}
	return true
}

func (p *parser) valueAttribute(d *columnDef) bool {
	switch {
	case p.accept("DEFAULT"):
		d.Default = p.value()
	case p.accept("ON UPDATE"):
		p.value()
	case p.accept("AUTO_INCREMENT"):
		d.AutoIncrement, d.notNull = true, true
	case p.accept("SERIAL DEFAULT VALUE"):
		d.serial()
	case p.accept("GENERATED ALWAYS AS", "AS"):
		d.Generated = true
		if d.Virtual = !p.accept("ROW START", "ROW END"); d.Virtual {
			p.skipGroup()
		}
	case p.accept("VIRTUAL"):
	case p.accept("STORED", "PERSISTENT"):
		d.Virtual = false
	default:
		return false
	}
	return true
}

func (p *parser) constraintAttribute(d *columnDef) bool {
	switch {
	case p.accept("NOT NULL"):
		d.notNull = true
	case p.accept("NULL"):
		d.null, d.notNull = true, d.AutoIncrement && p.server.MariaDB
	case p.accept("PRIMARY KEY", "KEY"):
		d.primary = true
	case p.accept("UNIQUE KEY", "UNIQUE"):
		d.unique = true
	case p.accept("CONSTRAINT"):
		if !p.at("CHECK", "REFERENCES") {
			p.name()
		}
	case p.accept("CHECK"):
		d.checked = true
		p.skipGroup()
	case p.accept("ENFORCED", "NOT ENFORCED"):
	case p.accept("REFERENCES"): // which only some servers heed
		d.checked = true
		p.reference()
	default:
		return false
	}
	return true
}

func (p *parser) storageAttribute(d *columnDef) bool {
	switch {
	case p.accept("COMMENT"):
		d.Comment = p.comment()
	case p.accept("INVISIBLE"):
		d.Invisible = true
	case p.accept("VISIBLE", "NOT SECONDARY", "WITHOUT SYSTEM VERSIONING"):
	case p.accept("COMPRESSED"):
		if d.Compressed = true; p.at("=") {
			p.setting()
		}
	case p.accept("COLUMN_FORMAT", "STORAGE", "SRID", "REF_SYSTEM_ID", "ENGINE_ATTRIBUTE", "SECONDARY_ENGINE_ATTRIBUTE"):
		p.setting()
	default:
		return false
	}
	return true
}

// value reads a default. Whatever is not plainly a constant counts as an expression.
func (p *parser) value() *Default {
	switch {
	case p.accept("NULL"):
		return &Default{Form: formNull}
	case p.accept("TRUE"):
		return &Default{formNumber, "1"}
	case p.accept("FALSE"):
		return &Default{formNumber, "0"}
	case p.token.kind == tokenString:
		return p.stringValue(p.text())
	}
	sign := ""
	for p.at("-", "+", "~", "!", "@") && len(sign) < 8 {
		sign += p.advance().text
	}
	if p.token.kind == tokenNumber {
		return &Default{formNumber, sign + p.advance().text}
	}
	if value := p.operand(); value != nil && sign == "" {
		return value
	}
	return &Default{Form: formExpression}
}

func (p *parser) stringValue(text string) *Default {
	if !utf8.ValidString(text) || text == "" && p.server.MariaDB && p.mode&modeEmptyIsNull != 0 {
		return &Default{Form: formExpression}
	}
	return &Default{formString, text}
}

// operand passes a term of an expression, and returns it if it is a constant.
func (p *parser) operand() *Default {
	switch {
	case p.at("("):
		p.skip()
		return nil
	case p.accept("NEXT VALUE FOR", "PREVIOUS VALUE FOR"):
		p.tableName()
		return nil
	case p.accept("CASE"):
		p.skipTo("END")
		p.expect("END")
		return nil
	}
	bare := p.token.kind == tokenWord
	word := strings.ToLower(p.name())
	switch {
	case p.token.kind == tokenString:
		return p.prefixed(word, p.text())
	case bare && (strings.HasPrefix(word, "0x") || strings.HasPrefix(word, "0b")):
		return p.prefixed(word[1:2], word[2:])
	case p.accept("."):
		p.name()
	}
	if p.at("(") {
		p.skip()
	}
	return nil
}

// prefixed returns the constant that a string is behind a word, as in x'1f' or _utf8mb4'a'.
func (p *parser) prefixed(word, text string) *Default {
	switch {
	case word == "x":
		return &Default{formBytes, strings.Repeat("0", len(text)%2) + text}
	case word == "b" && len(text) <= 64:
		if n, ok := new(big.Int).SetString(text, 2); ok {
			return &Default{formBytes, hex.EncodeToString(n.FillBytes(make([]byte, (len(text)+7)/8)))}
		}
	case isASCII(text) && (word == "n" || word == "_binary" || word == "_latin1" || strings.HasPrefix(word, "_utf8")):
		return p.stringValue(text)
	}
	return nil
}
