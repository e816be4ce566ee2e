@echo off
rem What the Makefile does, for Windows: make repro, make test, make install.
setlocal
cd /d "%~dp0"
rem DVC runs each stage with the `python` that is first on the path.
set "PATH=%CD%\.venv\Scripts;%PATH%"

if not exist .venv\Scripts\python.exe (python -m venv .venv || exit /b 1)
copy /b /y pyproject.toml + constraints.txt .venv\wanted > nul
fc /b .venv\wanted .venv\installed > nul 2>&1 || (
    .venv\Scripts\python -m pip install --constraint constraints.txt --editable ".[yolo,export,dev]" || exit /b 1
    copy /b /y .venv\wanted .venv\installed > nul
)

if "%~1"=="install" exit /b 0
if "%~1"=="test" goto test
if "%~1"=="repro" goto repro
echo Give repro, test or install.
exit /b 2

:repro
dvc repro
exit /b %errorlevel%

:test
pytest --numprocesses=auto --maxprocesses=8 --dist=worksteal
exit /b %errorlevel%
