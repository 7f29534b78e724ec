//! What Claude Code's own files say about a plugin or a hook (2.1.358).

use serde_json::Value;

/// Where the installed plugins are listed, within Claude Code's folder.
pub const INSTALLED_PLUGINS: &str = "plugins/installed_plugins.json";
pub const USER_SETTINGS: &str = "settings.json";

/// Whether the plugin `NAME@MARKETPLACE` is installed and not turned off, or the user's own hooks call `command`.
pub fn has_hooks(installed: &Value, settings: &Value, id: &str, command: &str) -> bool {
    // One that was installed for a single project is enabled in that project's settings, and not here.
    let has_plugin = !installed["plugins"][id].is_null() && settings["enabledPlugins"][id] != false;
    (has_plugin || settings["hooks"]["PreToolUse"].to_string().contains(command)) && settings["disableAllHooks"] != true
}
