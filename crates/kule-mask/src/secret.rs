//! Whether a value looks secret, by its name or its shape.

use std::ops::Range;

use bstr::ByteSlice;

use crate::Format;
use crate::slots::NO_KEY;

/// The part of a value to hide.
pub(crate) struct Part {
    pub secret: Range<usize>,
    /// The address, up to its port, whose login that is.
    pub address: Option<Range<usize>>,
}

const PASSWORDS: [&str; 8] =
    ["PASSWORD", "PASSWD", "PASSPHRASE", "PASSCODE", "PASS", "PWD", "PW", "PIN"];
/// People join these to one of those, as in `DBPASS`. Not every word that ends so is a password: `BYPASS`, `ASKPASS`.
const OWNERS: [&str; 10] =
    ["ADMIN", "DB", "FTP", "MAIL", "MYSQL", "PG", "ROOT", "SMTP", "SSH", "USER"];
const SECRET_WORDS: [&str; 19] = [
    "KEY",
    "KEYS",
    "APIKEY",
    "ACCESSKEY",
    "ENCRYPTIONKEY",
    "MASTERKEY",
    "PRIVATEKEY",
    "AUTH",
    "AUTHORIZATION",
    "CREDENTIAL",
    "CREDENTIALS",
    "CREDS",
    "PRIVATE",
    "SALT",
    "PEPPER",
    "SIGNATURE",
    "PAT",
    "SEED",
    "MNEMONIC",
];
/// A name that ends so is about a secret, and is none.
const SETTINGS: [&str; 39] = [
    "ALG",
    "ALGORITHM",
    "AUDIENCE",
    "BINDINGS",
    "COUNT",
    "DAYS",
    "DIR",
    "DOMAIN",
    "EMAIL",
    "ENABLED",
    "ENDPOINT",
    "EXPIRATION",
    "EXPIRES",
    "EXPIRY",
    "FILE",
    "HEADER",
    "HELPER",
    "HOST",
    "IN",
    "ISSUER",
    "LENGTH",
    "LIFETIME",
    "LIMIT",
    "METHOD",
    "MODE",
    "NAME",
    "PATH",
    "PORT",
    "PREFIX",
    "PROVIDER",
    "PROVIDERS",
    "REGION",
    "SECONDS",
    "TTL",
    "TYPE",
    "URI",
    "URL",
    "USER",
    "USERNAME",
];
const PLAIN_VALUES: [&str; 10] =
    ["", "true", "false", "yes", "no", "on", "off", "null", "none", "nil"];
/// How the tokens of well-known services start.
const TOKEN_STARTS: [&str; 19] = [
    "sk-",
    "sk_",
    "rk_",
    "whsec_",
    "ghp_",
    "gho_",
    "ghs_",
    "ghu_",
    "github_pat_",
    "glpat-",
    "xox",
    "AKIA",
    "ASIA",
    "AIza",
    "npm_",
    "pypi-",
    "hf_",
    "SG.",
    "eyJ",
];

pub(crate) fn find(format: Format, key: &str, value: &[u8]) -> Option<Part> {
    let whole = || Part { secret: 0..value.len(), address: None };
    if crate::has_placeholder(value) || is_reference(value) {
        return None;
    }
    if format.has_lines_switched_off() && is_plain_in_settings(value) {
        return None;
    }
    if format.is_of_home() {
        if key != NO_KEY {
            return is_secret_value(value, true).then(whole);
        }
        // conda and Slack put a token in an address's path.
        if value.contains_str("://")
            && ["/t/", "hooks.slack.com/"].iter().any(|sign| value.contains_str(sign))
        {
            return Some(whole());
        }
    }
    let login = address(value).and_then(|address| {
        Some(Part { secret: login_secret(value, address.clone(), format)?, address: Some(address) })
    });
    match format {
        Format::GitConfig if is_secret_in_git(key, value) => return Some(whole()),
        Format::Npmrc if crate::is_npm_login(key) || key == "key" => {
            return (!value.is_empty()).then(whole);
        }
        Format::GitConfig | Format::Npmrc => return login,
        _ => {}
    }
    let login = login.filter(|login| {
        format != Format::EnvExample || has_secret_shape(&value[login.secret.clone()])
    });
    let beside_login = login
        .as_ref()
        .and_then(|login| login.address.as_ref())
        .map_or([value, b""], |address| [&value[..address.start], &value[address.end..]]);
    if beside_login.into_iter().any(|text| has_secret_shape(text) || has_secret_setting(text))
        && !is_public(key)
    {
        return Some(whole());
    }
    login.or_else(|| {
        let is_secret = has_secret_name(key, value) || has_bare_login(value);
        (format == Format::Env && key != NO_KEY && is_secret).then(whole)
    })
}

/// Shapes tell nothing there, since ids and fingerprints look random. In small letters, `signingKey` is no secret's name.
fn is_secret_in_git(key: &str, value: &[u8]) -> bool {
    let key = key.to_ascii_lowercase();
    // People write a password into the script that they give as a credential helper.
    let gives_password = || {
        value
            .split_str("password=")
            .skip(1)
            .any(|rest| !rest.trim_start_with(|sign| "\\\"'".contains(sign)).starts_with(b"$"))
    };
    (is_secret_name(&key) && is_secret_value(value, true)) || (key == "helper" && gives_password())
}

/// Such as `app:password@tcp(db:3306)/app`, an address with no scheme that Go's MySQL driver takes.
fn has_bare_login(value: &[u8]) -> bool {
    let login = ["@tcp(", "@unix(", "@/"].iter().find_map(|host| value.split_once_str(host));
    let password = login.and_then(|(login, _)| login.split_once_str(":"));
    !value.contains_str("://")
        && password.is_some_and(|(_, password)| !password.is_empty() && !is_reference(password))
}

/// From the scheme to the port of the first address in `value`.
pub(crate) fn address(value: &[u8]) -> Option<Range<usize>> {
    let slashes = value.find("://")?;
    let start = slashes
        - value[..slashes]
            .iter()
            .rev()
            .take_while(|byte| byte.is_ascii_alphanumeric() || b"+.-".contains(byte))
            .count();
    // People leave `/` and `#` in passwords unescaped.
    let has_password = |at: &usize| {
        value[slashes + 3..*at]
            .split_str("/")
            .next()
            .is_some_and(|first| first.contains(&b':') || first.len() == at - slashes - 3)
    };
    let host =
        value.rfind("@").filter(|&at| at > slashes).filter(has_password).unwrap_or(slashes + 3);
    Some(start..value[host..].find_byteset(b"/?# ").map_or(value.len(), |length| host + length))
}

/// The password, or a name that stands alone for a token.
fn login_secret(value: &[u8], address: Range<usize>, format: Format) -> Option<Range<usize>> {
    let start = address.start + value[address.clone()].find("://")? + 3;
    let end = start + value[start..address.end].rfind("@")?;
    let (name, password) =
        value[start..end].split_once_str(":").unwrap_or((&value[start..end], b""));
    if has_secret_shape(name)
        || (value[address].starts_with(b"http")
            && ((matches!(format, Format::GitConfig | Format::Npmrc) && name.len() >= 20)
                || (format.is_of_home() && (name.len() >= 20 || password.is_empty()))))
    {
        return Some(start..end);
    }
    (!password.is_empty() && !is_reference(password)).then(|| end - password.len()..end)
}

/// Such as `${DB_PASSWORD}` or `$(pass show db)`.
fn is_reference(value: &[u8]) -> bool {
    let is_name = |name: &[u8]| {
        !name.is_empty() && name.iter().all(|byte| byte.is_ascii_uppercase() || *byte == b'_')
    };
    match value {
        [b'$', b'{', name @ .., b'}'] => {
            name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_')
        }
        [b'$', b'(', .., b')'] => !has_secret_shape(value),
        [b'$', name @ ..] => is_name(name),
        _ => false,
    }
}

fn name_words(key: &str) -> Vec<String> {
    let words = key.as_bytes().chunk_by(|one, next| {
        one.is_ascii_alphabetic()
            && next.is_ascii_alphabetic()
            && !(one.is_ascii_lowercase() && next.is_ascii_uppercase())
    });
    words
        .filter(|word| word[0].is_ascii_alphabetic())
        .map(|word| word.to_str_lossy().to_ascii_uppercase())
        .collect()
}

/// Such a value ships to every browser, and a build needs it.
fn is_public(key: &str) -> bool {
    let words = name_words(key);
    words.iter().any(|word| word == "PUBLIC" || word == "PUBLISHABLE")
        && !words.iter().any(|word| word == "SECRET" || word == "PRIVATE")
}

fn has_secret_name(key: &str, value: &[u8]) -> bool {
    let words = name_words(key);
    names_a_secret(&words) && !is_public(key) && is_secret_value(value, names_a_password(&words))
}

/// Whether a key of any program's settings says that its value is secret.
pub(crate) fn is_secret_name(key: &str) -> bool {
    // Editors and shells bind keys.
    let is_ordinary = ["key", "keys", "private", "PWD"].contains(&key);
    key.eq_ignore_ascii_case("extraheader") || (!is_ordinary && has_secret_name(key, b"a value"))
}

fn names_a_password(words: &[String]) -> bool {
    let is_password = |word: &String| {
        let rest = OWNERS.iter().find_map(|owner| word.strip_prefix(owner)).unwrap_or(word);
        PASSWORDS.contains(&rest) || word.ends_with("PASSWORD")
    };
    words.iter().any(is_password)
}

fn names_a_secret(words: &[String]) -> bool {
    let is_secret = |word: &String| {
        SECRET_WORDS.contains(&&**word) || word.contains("SECRET") || word.ends_with("TOKEN")
    };
    (names_a_password(words) || words.iter().any(is_secret))
        && !words.last().is_some_and(|last| SETTINGS.contains(&&**last))
}

fn is_secret_value(value: &[u8], is_password: bool) -> bool {
    let is_small_number = value.len() <= 6
        && value.iter().all(u8::is_ascii_digit)
        && (!is_password || value.len() < 4);
    !is_small_number
        && !PLAIN_VALUES.iter().any(|plain| value.eq_ignore_ascii_case(plain.as_bytes()))
}

/// A path in a store that names things by their hash, or what a shell or a tool fills in.
fn is_plain_in_settings(value: &[u8]) -> bool {
    let is_filled_in = matches!(value, [b'$', b'(' | b'{', ..] | [b'`', ..])
        || value.starts_with(b"$HOME/")
        || matches!(value, [b'$', name @ ..] if name.iter().all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_'));
    ["/nix/store/", "/gnu/store/"].iter().any(|store| value.contains_str(store))
        || (is_filled_in && !has_secret_shape(value))
}

/// Such as `Server=db;Password=x`, `?api_key=x` or `{"password": "x"}`.
fn has_secret_setting(value: &[u8]) -> bool {
    let settings = value
        .split(|byte| b";&?, ".contains(byte))
        .filter_map(|setting| setting.split_once_str("="));
    let strings: Vec<&[u8]> = value.split_str("\"").collect();
    let fields = strings.windows(3).filter(|field| field[1].trim_ascii() == b":");
    settings
        .chain(fields.map(|field| (field[0], field[2])))
        .any(|(key, value)| has_secret_name(&key.to_str_lossy(), value) && !is_reference(value))
}

fn has_secret_shape(value: &[u8]) -> bool {
    let pieces = |is_inside: &'static [u8]| {
        value.split(move |byte| !byte.is_ascii_alphanumeric() && !is_inside.contains(byte))
    };
    let is_token = |piece: &[u8]| {
        piece.len() >= 20 && TOKEN_STARTS.iter().any(|start| piece.starts_with(start.as_bytes()))
    };
    value.contains_str("PRIVATE KEY-----")
        || pieces(b"_-.").any(is_token)
        || pieces(b"").any(is_random)
        || pieces(b"_-+/").any(is_random)
}

/// Words, even in a long name or path, seldom switch between digits, capitals and small letters. Random text does all the time.
fn is_random(piece: &[u8]) -> bool {
    let class = |byte: &u8| (byte.is_ascii_digit(), byte.is_ascii_uppercase());
    let switches = piece
        .windows(2)
        .filter(|pair| {
            pair.iter().all(u8::is_ascii_alphanumeric) && class(&pair[0]) != class(&pair[1])
        })
        .count();
    let is_hex = piece.len() >= 32
        && piece.iter().all(|byte| byte.is_ascii_hexdigit() || *byte == b'-')
        && piece.iter().any(u8::is_ascii_digit);
    is_hex
        || (piece.len() >= 20
            && switches * 3 >= piece.len()
            && (piece.iter().any(u8::is_ascii_digit) || switches * 2 >= piece.len()))
}
