"""Small templates for each construct, and a seeded generator of more. Jinja2 gives the answers."""

VARIABLES = {
    "word": "héllo wörld",
    "padded": "\u3000 \t two  words\r\n\x1c",
    "odd": 'it\'s "q" \\ \x00\x07\x7f\x85\xa0\u200b\u2028 ꙮ𓃠\U000e0001',
    "csv": "a,b,,c,",
    "empty": "",
    "numbers": [3, 1, 2, 1],
    "names": ["bo", "Al", "cy", "al"],
    "reals": [0.7, 1.0, 1e16, 1e15, 1.5e-5, 0.0001, -0.0, 5e-324, 123456789.125, 1e300],
    "people": [
        {"name": "Ada", "age": 36, "tags": ["x"], "home": {"city": "Åre"}},
        {"name": "bob", "age": 7, "tags": [], "home": {"city": "Bo"}},
        {"name": "Cy", "age": 36, "home": {"city": "Åre"}, "note": None},
    ],
    "table": {"b": 1, "A": [True, None], "c": {}, "items": "mine", "é": 2.5},
    "nothing": None,
}

EXPRESSIONS = r"""
1 + 2 * 3 - 4 / 8, 7 // 2, -7 // 2, 7 % -3, -7 % 3
2 ** 3 ** 2, 2 ** -1, -2 ** 2, 7.5 // -2, -7.5 % 2
1_000, 0x1F, 0o17, 0b11, 1e3, 1.5E-2, true + true, +3, - -3, 9223372036854775807
1 < 2 < 3, 3 > 2 > 2, 1 == 1.0, true == 1, 'a' < 'b', [1, 2] < [1, 3], (1,) == [1], none == none
1 in numbers, 'b' in table, 'll' in word, 5 not in numbers, 1 in missing, not 1 in numbers
0 or '' or 'c', 1 and 'b', none and 1, not not word, 1 if 0 else 2 if 0 else 3, (1 if 0) is defined
'a' 'b' "c", 'a' ~ 1 ~ none ~ missing ~ [1], 1 ~ 2 * 3, 'ab' * 2, 2 * [1], 'a' * -1, [1] + [2]
'\n\t\\\'\"\x41\u00e9\U0001F600\101\q', "a}}b", {'a': {'b': 1}}, (), (1,), [1, 2,], {1: 2, 1: 3}
reals, odd, padded, table, people, "it's", 'say "x"'
word[1], word[-1], word[-11], word[11] is defined, word[-12] is defined, numbers[-1], numbers.0
word[1:4], word[:-3], word[-3:], word[::-1], word[8:2:-2], word[5:2], word[-99:99], word[none:2]
numbers[1:], numbers[::-1], numbers[:-1], numbers[9:], numbers[::2], numbers[-9:-1], numbers[2::-1]
table.b, table['items'], table.items is callable, people[0]['keys'] is defined, nothing.x is defined
table.get('b'), table.get('z'), table.get('z', 5), table.keys() | list, table.values() | list
table.items() | list, table | items | list, missing | items | list, table.copy() == table
padded.strip(), padded.lstrip(), padded.rstrip(), word.strip('hdé'), padded | trim, csv | trim(',a')
padded.split(), padded.split(none, 1), padded.rsplit(none, 1), empty.split(), empty.split(',')
csv.split(','), csv.split(',', 2), csv.rsplit(',', 2), csv.split(sep=',,'), 'aaa'.rsplit('aa')
odd.splitlines(), padded.splitlines(true), 'a\n\nb\n'.splitlines(), '-'.join(names)
csv.partition(','), csv.rpartition(',,'), csv.partition('x'), csv.rpartition('x')
word.startswith('hé'), word.endswith(('x', 'ld')), word.startswith('llo', 2), word.endswith('')
word.removeprefix('hé'), word.removesuffix('ld'), word.removesuffix('x')
word.find('ö'), word.rfind('l'), word.find('z')
word.find('l', 4), word.index('w'), word.rindex('l')
word.find('', 11), word.find('', 12), word.rfind('', 3, 2), word.find('', -99, 0)
word.find('', -1, 2), word.count('', 12), word.startswith('', 12)
word.endswith('', 3, 2), word.endswith('', 11, 99)
word.count('l'), word.count(''), numbers.count(1), numbers.index(2)
word.replace('l', 'L'), word.replace('l', '', 2), 'aé'.replace('', '-'), 121 | replace(1, 3, 1)
word.upper(), 'ÀB'.lower(), 'straße'.upper(), "o'neil x-ray".title(), 'aB cD'.capitalize()
word | upper, 'ÀB' | lower, "o'neil x-ray (a)" | title, 'aB cD' | capitalize, none | upper
'ǆa'.title(), 'ǆa' | capitalize, 'ǆa' | title, 'ßa'.title(), 'ßa' | title, 'ამ'.title()
'12'.isdigit(), ''.isdigit(), 'aé'.isalpha(), 'a1'.isalpha(), ' \n'.isspace()
'{} {} {{x}}'.format(1, 'b'), '{1}{0}{k}'.format('a', 'b', k=[1]), '%s=%03d%%' % ('a', 5)
'%r %.2f' | format('x', 2.675), '%s' % [1], '%s' % none, '%d %03d' % (2.7, -2.7)
word | length, table | count, missing | length, numbers | first, word | last, [] | first is defined
word | list, table | list, numbers | reverse | list
word | reverse, numbers | join, reals | join('|')
people | join(', ', attribute='name'), people | map(attribute='home.city') | unique | list
people | map(attribute='tags.0', default='?') | list, names | map('replace', 'l', 'L') | list
numbers | select('odd') | list, numbers | reject('>', 1) | list, [0, 1, ''] | select | list
people | selectattr('age', 'equalto', 36) | map(attribute='name') | list, nothing | select | list
people | rejectattr('tags') | list | length, people | selectattr('note', 'defined') | list
true if [] | select else false, names | select('in', ['bo', 'cy']) | first
names | sort, names | sort(case_sensitive=true)
people | sort(true, attribute='age') | join(attribute='name')
people | sort(attribute='age,name') | join(attribute='name')
people | sort(true, attribute='home.city,name') | join(attribute='name')
table | dictsort, table | dictsort(true, reverse=true), {'a': 2, 'b': 1} | dictsort(by='value')
numbers | min, names | max, (people | max(attribute='age')).name
numbers | sum, names | unique | list
people | sum(attribute='age', start=1), [] | max is defined, people | sort(attribute='none')
missing | default('x'), none | default('x'), '' | d('x', true), missing | default
' 42 ' | int, '4.7' | int, 'x' | int(9), -3.9 | int
none | int, '1e2' | float, 'x' | float, 3 | float
-3 | abs, -2.5 | abs, 2.5 | round, 2.675 | round(2), 2.1 | round(0, 'ceil'), 7 | round
'a\n\nb' | indent, 'a\n\nb\n' | indent(2, true, true), 'a\nb' | indent('> '), 5 | string
'<a>' | e ~ '', ('<' + '<b>' | safe + '&') ~ '', ('<' | safe | e) ~ '', '<' ~ '<' | safe
table | tojson, reals | tojson, odd | tojson, odd | tojson(ensure_ascii=true), (1, 2) | tojson
people | tojson(indent=2), table | tojson(indent='\t', sort_keys=true), [1] | tojson(indent=0)
table | tojson(separators=(',', ':')), {1: 2, none: 3, true: 4, 1.5: 5} | tojson, '<&>' | tojson
range(3) | list, range(5, 0, -2) | list, range(2, 2) | list
range(2) | list + [7], range(3, -1, -1) | list + [8], range(1, 40) | sum, range(1, 0, -1) | list
range(3) | join, range(2, -3, -1) | list, range(-1, 2) | list, range(99998, 100002) | list
dict(a=1), dict(table, b=2), dict([(1, 2)])
6 is divisibleby 3, 6 is divisibleby(4), 3 is odd, 3 is not even, 1 is in numbers, 1 is sameas true
false is sameas false, 0 is false, true is true
'ab' is lower, 'A1' is upper, '1' is lower, 2 is ge 2
strftime_now('%Y') | int > 2000, strftime_now is defined, raise_exception is callable
""".strip().splitlines()

KIND_TESTS = "defined undefined none boolean integer float number string mapping iterable sequence"
EACH_KIND = "[missing, none, true, 1, 1.5, '', [], (), {}]"
EXPRESSIONS += [f"{EACH_KIND} | select('{test}') | list" for test in KIND_TESTS.split()]

STATEMENTS = [
    "{% if 0 %}a{% elif '' %}b{% elif word: %}c{% else %}d{% endif %}",
    "{% for n in numbers %}{{ loop.index, loop.index0, loop.revindex, loop.revindex0, loop.first,"
    " loop.last, loop.length, loop.previtem, loop.nextitem, loop.cycle(1, 2), loop.depth }}"
    "{% endfor %}",
    "{% for n in numbers if n != 1 %}{{ loop.index }}/{{ loop.length }}{{ n }}{% endfor %}",
    "{% for n in numbers if n != 1 %}{{ loop.index }}{{ loop.previtem }}{{ n }}{% endfor %}",
    "{% set s = namespace(on=1) %}{% for n in numbers if s.on %}{{ n }}{% set s.on = n != 1 %}"
    "{% endfor %}",
    "{% set s = namespace(off=0) %}{% for n in numbers %}{% if not s.off %}{{ n }}"
    "{% set s.off = n == 1 %}{% endif %}{% endfor %}{% for n in numbers %}{% if s.off %}"
    "{% elif n %}a{% endif %}{% else %}b{% endfor %}{% for n in numbers %}{% if s.off %}{{ n }}"
    "{% endif %}{% endfor %}",
    "{% set s = {} %}{% for s in [{}, {'on': 1}] %}{% if s.on %}a{% endif %}{% endfor %}",
    "{% for a in 'xy' %}{% for n in numbers %}{% if loop.last %}{{ n }}{% endif %}{% endfor %}"
    "{% endfor %}",
    "{% for n in [] %}a{% else %}b{% endfor %}{% for n in missing %}a{% else %}b{% endfor %}",
    "{% for n in numbers %}{% break %}{% else %}b{% endfor %}",
    "{% for n in numbers %}{% if n == 1 %}{% continue %}{% elif n == 2 %}{% break %}{% endif %}"
    "{{ n }}{% endfor %}",
    "{% for a in 'xé' %}{% for b in table %}{{ loop.index }}{{ b }}{% endfor %}{{ loop.index }}"
    "{% endfor %}",
    "{% for k, (a, b) in {'x': (1, 2)}.items() %}{{ k, a, b }}{% endfor %}{{ k }}",
    "{% set x = 0 %}{% for n in numbers %}{{ x }}{% set x = x + n %}{{ x }}{% endfor %}{{ x }}",
    "{% for n in numbers %}{% if n == 3 %}{% set y = 1 %}{% endif %}[{{ y }}]{% endfor %}",
    "{% if true %}{% set x = 1 %}{% endif %}{{ x }}{% set a, b = 1, 2 %}{{ b }}{{ a }}",
    "{% set s = namespace({'a': 1}, l=[]) %}{% for n in numbers %}{% set s.a = s.a * n %}"
    "{% set s.l = s.l + [n] %}{% endfor %}{{ s.a, s['l'], s.z }}",
    "{% set a = word + '1' %}{% set b = a + '2' %}{% set c = a + '3' %}{{ a, b, c, a[:3] + '4' }}",
    "{% set a = [1] + [2] %}{% set b = a + [3] %}{% set c = a + [4] %}{{ a, b, c, a[:1] + [5] }}",
    "{% set x %} a{{ 1 }} {% set inner = 1 %}{% endset %}[{{ x }}{{ inner }}]",
    "{% set x | trim | upper %} a {% endset %}{{ x }}",
    "{% filter replace('a', 'b') %}aa{% endfilter %}",
    "{% macro m(a, b=a ~ '!', c=none) %}{{ a, b, c }}{% endmacro %}{{ m(1), m(1, c=3), m() }}",
    "{% macro m(a, b, c) %}{{ a, b, c }}{% endmacro %}{{ m(1, *[2], **{'c': 3}), m(*'xyz') }}",
    "{{ dict({'a': 1}, **{'a': 2, 'b' ~ 1: 3}), 'a-b' | replace(*('-', '+')) }}",
    "{% macro f(n) %}{{ n }}{{ f(n - 1) if n }}{% endmacro %}{{ f(30) }}",
    "{% macro a() %}{{ b() }}{{ late }}{{ n }}{% endmacro %}{% macro b() %}b{% endmacro %}"
    "{% set late = 1 %}{% for n in [1] %}{{ a() }}{% endfor %}",
    "{% macro m() %}{% set word = 1 %}{{ word }}{% endmacro %}{{ m() }}{{ word }}",
    "{% macro m(a) %}{{ varargs, kwargs }}{% endmacro %}{{ m(1, 2, k=3) }}",
    "{% macro o(x) %}{% macro i() %}{{ x }}{% endmacro %}{{ i() }}{% endmacro %}{{ o(4) }}",
    "a{% raw %}\n{{ b }} {% if %}\n  {% endraw %}\nc {%- raw -%} d {%- endraw -%} e",
    "a {# {{ b }} #} c\n  {# d #}\ne {#- f -#} g\r\nh\ri\n\n",
    "{ {{ '{{' }} }} %} #} {",
    "",
]

FAILURES = [
    "{{ missing.x }}",
    "{{ missing[0] }}",
    "{{ 'a' + missing }}",
    "{{ 'a' + none }}",
    "{{ 'a' + 1 }}",
    "{{ 1 < 'a' }}",
    "{{ 1 / 0 }}",
    "{{ 1 in word }}",
    "{{ missing() }}",
    "{{ missing | tojson }}",
    "{{ none | length }}",
    "{{ numbers.append(1) }}",
    "{{ word.split('') }}",
    "{{ word.index('z') }}",
    "{{ word | trim(1, 2) }}",
    "{{ word | tojson(width=1) }}",
    "{{ numbers[::0] }}",
    "{{ range(100001) }}",
    "{% for x in none %}{% endfor %}",
    "{% for a, b in [(1, 2, 3)] %}{% endfor %}",
    "{% set table.x = 1 %}",
    "{% macro m(a) %}{% endmacro %}{{ m(1, 2) }}",
    "{% macro m(a) %}{% endmacro %}{{ m(b=2) }}",
    "{% if 1 %}",
    "{% endif %}",
    "{% if 1 %}{% endfor %}",
    "{% break %}",
    "{% set 1 = 2 %}",
    "{{ 1 + }}",
    "{{ (1 }}",
    "{{ 'a }}",
    "{{ '\\x4' }}",
    "{{ a ? b }}",
    "{# a",
    "{% raw %}a",
]

# The value of each holds the string `x`, which is also the key of `keyed`. `m` prints its argument.
KEEPING_X = """
x; x + ''; '' ~ x; x * 1; x[0:]; x[::-1][::-1]; x | list | join; x | trim;
x | upper | lower; x | title | lower; x | string | safe; x | indent;
[x]; {x: 1}; x | tojson; x | tojson(true); {x: 1} | tojson(sort_keys=true);
x.replace('q', ''); 'q'.replace('q', x); x.split('|') | join(x[1]);
x.partition('|') | join; x.splitlines()[0]; x.strip('q'); x.join('ab');
'%s' % x; x % (); '{}'.format(x); x.format(); strftime_now(x); m(x);
keyed | first; keyed | dictsort; [x] | map('trim') | max; [1] | tojson(indent=x)
""".strip().split(";")


def spaced_template(rng):
    """Tags with every sign, between every kind of white space."""

    def sign():
        return rng.choice(["", "", "-", "+"])

    def piece():
        return rng.choice(
            [
                *[" ", "\t", "\n", "\n", "\r\n", "\xa0", "a"],
                f"{{%{sign()} set x = 1 {sign()}%}}",
                f"{{#{sign()} note {sign()}#}}",
                f"{{{{{sign()} 1 {rng.choice(['', '-'])}}}}}",
                f"{{%{sign()} raw %}}\n {{{{\n {{%{sign()} endraw {sign()}%}}",
            ]
        )

    return "".join(piece() for _ in range(rng.randint(1, 12)))


def typed_expression(rng, kind, depth):
    """An expression whose value is a string (S), an integer (I), a list (L) or a boolean (B)."""
    leaves = {
        "S": ["word", "padded", "csv", "empty", "odd", "'l'", "', '"],
        "I": ["0", "1", "2", "5", "-1", "-3"],
        "L": ["names", "[]", "[csv, word]"],
        "B": ["true", "false"],
    }
    forms = {
        "S": """$S + $S; $S ~ $I; $S[$I:$I]; $S[::$I or 1]; $S[$I] ~ ''; $S | trim; $S.lstrip($S);
            $S.rstrip($S); $S.replace($S, $S, $I); $L | join($S); $S | upper; $S | title;
            $L | string; $L | tojson; $S if $B else $S; $S or $S; $S | indent($I, $B, $B);
            $S.rpartition($S or 'x')[$I % 3]; $S.removesuffix($S)""",
        "I": """$I + $I * $I; $I - $I - $I; $I // ($I or 7); $I % ($I or 7); $S | length;
            $L | length; $S.find($S); $S.rfind($S); $S.count($S); -$I | abs""",
        "L": """$S.split(); $S.split($S or none, $I); $S.rsplit($S or none, $I); $S.splitlines($B);
            $L + $L; $L[$I:$I:$I or 1]; $L | sort($B, $B); $L | unique | list; $S | list;
            $L | map('trim') | select | list""",
        "B": """$S in $S; $S not in $L; $S < $S; $I <= $I < $I; $L == $L; not $B or $B and $B;
            $S.startswith($S); $S.endswith($S); not $I is odd""",
    }
    if depth == 0:
        return f"({rng.choice(leaves[kind])})"
    first, *rest = rng.choice(forms[kind].split(";")).strip().split("$")
    filled = [typed_expression(rng, part[0], rng.randrange(depth)) + part[1:] for part in rest]
    return f"({first}{''.join(filled)})"
