package charset

import (
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/korean"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/traditionalchinese"
)

// The patches are what CONVERT answers, which a test compares code by code.
var legacies = map[string]*legacy{
	"latin1":   {standard: charmap.Windows1252, width: single},
	"latin2":   {standard: charmap.ISO8859_2, width: single},
	"latin5":   {standard: charmap.ISO8859_9, width: single},
	"latin7":   {standard: charmap.ISO8859_13, width: single},
	"cp1250":   {standard: charmap.Windows1250, width: single},
	"cp1251":   {standard: charmap.Windows1251, width: single},
	"cp1256":   {standard: charmap.Windows1256, width: single},
	"cp1257":   {standard: charmap.Windows1257, width: single},
	"cp850":    {standard: charmap.CodePage850, width: single},
	"cp852":    {standard: charmap.CodePage852, width: single},
	"koi8r":    {standard: charmap.KOI8R, width: single},
	"macroman": {standard: charmap.Macintosh, width: single},
	"cp866":    {standard: charmap.CodePage866, width: single, patches: []patch{{0xfc, 0xfc, 0x207f}, {0xfd, 0xfd, 0xb2}}},
	"greek":    {standard: charmap.ISO8859_7, width: single, patches: []patch{{0xa1, 0xa1, 0x2bd}, {0xa2, 0xa2, 0x2bc}}},
	"hebrew":   {standard: charmap.ISO8859_8, width: single, patches: []patch{{0xaf, 0xaf, 0x203e}}},
	"koi8u":    {standard: charmap.KOI8U, width: single, patches: []patch{{0x95, 0x95, 0x2022}, {0xae, 0xae, 0x255d}, {0xbe, 0xbe, 0x256c}}},
	"tis620":   {standard: charmap.Windows874, width: single, patches: []patch{{0x80, 0x9f, 0x80}}},

	"euckr":  {standard: korean.EUCKR, width: double},
	"gbk":    {standard: simplifiedchinese.GBK, width: double},
	"gb2312": {standard: simplifiedchinese.GBK, width: double, patches: []patch{{0xa1a4, 0xa1a4, 0x30fb}, {0xa1aa, 0xa1aa, 0x2015}}},
	"gb18030": {standard: simplifiedchinese.GB18030, width: gb18030, patches: []patch{
		{0xaaa1, 0xaffe, 0xe000}, {0xf8a1, 0xfefe, 0xe234}, {0xa140, 0xa7a0, 0xe4c6}, {0xa8bc, 0xa8bc, 0x1e3f},
	}},
	"big5": {standard: traditionalchinese.Big5, width: double, patches: []patch{
		{0xa145, 0xa145, 0x2022}, {0xa14e, 0xa14e, 0xff64}, {0xa1c2, 0xa1c2, 0x203e}, {0xa1e3, 0xa1e3, 0x223c}, {0xa1f2, 0xa1f2, 0x2641},
		{0xa1f3, 0xa1f3, 0x2609}, {0xa241, 0xa241, 0xff0f}, {0xa242, 0xa242, 0xff3c}, {0xa244, 0xa244, 0xa5}, {0xa246, 0xa247, 0xa2},
		{0xc6a1, 0xc6a1, 0x30fe}, {0xc6a2, 0xc6a3, 0x309d}, {0xc6a4, 0xc6a4, 0x3005}, {0xc6a5, 0xc6f7, 0x3041}, {0xc6f8, 0xc6fe, 0x30a1},
		{0xc740, 0xc77e, 0x30a8}, {0xc7a1, 0xc7b0, 0x30e7}, {0xc7b1, 0xc7b2, 0x414}, {0xc7b3, 0xc7b3, 0x401}, {0xc7b4, 0xc7ba, 0x416},
		{0xc7bb, 0xc7cd, 0x423}, {0xc7ce, 0xc7ce, 0x451}, {0xc7cf, 0xc7e8, 0x436}, {0xc7e9, 0xc7f2, 0x2460}, {0xc7f3, 0xc7fc, 0x2474},
	}},
	"cp932": {standard: japanese.ShiftJIS, width: shiftJIS, patches: []patch{{0xf040, 0xf9fc, 0xe000}}},
	"sjis": {standard: japanese.ShiftJIS, width: shiftJIS, patches: []patch{
		{0x815f, 0x815f, '\\'}, {0x8160, 0x8160, 0x301c}, {0x8161, 0x8161, 0x2016}, {0x817c, 0x817c, 0x2212}, {0x8191, 0x8192, 0xa2}, {0x81ca, 0x81ca, 0xac},
	}},
	"ujis": {standard: japanese.EUCJP, width: eucJP, patches: []patch{
		{0xf5a1, 0xfefe, 0xe000}, {0x75a1, 0x7efe, 0xe3ac}, {0x22b7, 0x22b7, '~'}, {0xa1c0, 0xa1c0, '\\'}, {0xa1c1, 0xa1c1, 0x301c},
		{0xa1c2, 0xa1c2, 0x2016}, {0xa1dd, 0xa1dd, 0x2212}, {0xa1f1, 0xa1f2, 0xa2}, {0xa2cc, 0xa2cc, 0xac},
	}},
	"eucjpms": {standard: japanese.EUCJP, width: eucJP, patches: []patch{
		{0xf5a1, 0xfefe, 0xe000}, {0x75a1, 0x7efe, 0xe3ac}, {0x22c3, 0x22c3, 0xffe4},
	}},
}
