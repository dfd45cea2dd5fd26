//! The system's own folders, which a [`Confinement`](crate::Confinement) leaves readable under every sandbox.

/// Programs, libraries and their settings. Neither `/run` nor `/var` is here: that is where services' sockets lie.
pub const LINUX: &[&str] = &[
    "/bin",
    "/etc",
    "/gnu/store",
    "/home/linuxbrew/.linuxbrew",
    "/lib",
    "/lib32",
    "/lib64",
    "/libx32",
    "/nix/store",
    "/opt",
    "/run/current-system",
    "/sbin",
    "/snap",
    "/sys",
    "/usr",
    "/var/cache/fontconfig",
    "/var/lib/ca-certificates",
];

/// `/System` and `/Library` are not here whole: the first has every user's files under `Volumes`, the second keychains.
pub const MACOS: &[&str] = &[
    "/Applications",
    "/Library/Apple",
    "/Library/Developer",
    "/Library/Fonts",
    "/Library/Frameworks",
    "/Library/Java",
    "/Library/Perl",
    "/Library/Preferences",
    "/Library/Python",
    "/Library/Ruby",
    "/System/Cryptexes",
    "/System/Library",
    "/System/Volumes/Preboot/Cryptexes",
    "/System/iOSSupport",
    "/bin",
    "/nix/store",
    "/opt",
    "/private/etc",
    "/private/var/db/timezone",
    "/private/var/select",
    "/sbin",
    "/usr",
];

/// Root owns these, so it can read them even without capabilities.
pub const ROOT_SECRETS: &[&str] =
    &["/etc/gshadow", "/etc/gshadow-", "/etc/shadow", "/etc/shadow-", "/etc/ssh", "/etc/ssl/private"];
