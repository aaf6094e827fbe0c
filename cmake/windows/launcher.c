/* Each program of the Windows package. The command itself is cli/main.c, in sfumo_command.dll. */
int sfumo_command(int count, char **words);

int main(int count, char **words) {
    return sfumo_command(count, words);
}
